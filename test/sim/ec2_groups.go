package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Group is a security group.
type Group struct {
	ID, Name        string
	Tags            map[string]string
	Ingress, Egress []Rule
}

// Rule is a rule of a security group.
type Rule struct {
	// Protocol is tcp, udp, icmp or -1 for all.
	Protocol         string
	FromPort, ToPort int
	// Peer is a CIDR or a group's ID.
	Peer        string
	Description string
}

func (r Rule) sameAs(other Rule) bool {
	other.Description = r.Description
	return r == other
}

// NodeGroup is the group that instances are launched in. It admits the VPC, and
// everyone to the lab's own servers on a node.
const NodeGroup = "sg-0000000a"

var (
	allOut = []Rule{{Protocol: "-1", Peer: "0.0.0.0/0"}}
	// EKS tags the group that it makes for a cluster's nodes, and load balancer controllers look for that tag.
	nodeGroup = Group{ID: NodeGroup, Name: "nodes", Tags: map[string]string{"kubernetes.io/cluster/lab": "owned"}, Egress: allOut, Ingress: []Rule{
		{Protocol: "-1", Peer: VPCRange.String()},
		{Protocol: "tcp", FromPort: 7, ToPort: 7, Peer: "0.0.0.0/0"},
		{Protocol: "tcp", FromPort: 8080, ToPort: 8081, Peer: "0.0.0.0/0"},
	}}
	validDescription = regexp.MustCompile(`^[-a-zA-Z0-9 ._:/()#,@\[\]+=&;{}!$*]{0,255}$`)
)

const groupsPerInterface = 5

func (s state) sortedGroups() []Group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
}

// checkGroups checks the groups that a write would give an interface.
func (c *Cloud) checkGroups(ids []string) error {
	if len(ids) > groupsPerInterface {
		return clientError("SecurityGroupsPerInterfaceLimitExceeded", "The maximum number of security groups per interface has been reached.")
	}
	for _, id := range ids {
		if _, err := c.groupToWrite(id); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cloud) groupToWrite(id string) (Group, error) {
	for _, s := range c.writable() {
		if _, ok := s.groups[id]; !ok {
			return Group{}, clientError("InvalidGroup.NotFound", "The security group '%s' does not exist", id)
		}
	}
	return c.now().groups[id], nil
}

func (c *Cloud) createSecurityGroup(params url.Values) (reply, error) {
	tags, err := tagsToCreate(params, "security-group")
	name, description := params.Get("GroupName"), params.Get("GroupDescription")
	switch {
	case err != nil:
		return nil, err
	case params.Get("VpcId") != VPC:
		return nil, clientError("InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", params.Get("VpcId"))
	case name == "" || description == "":
		return nil, clientError("MissingParameter", "The request must contain a name and a description")
	case strings.HasPrefix(name, "sg-") || !validDescription.MatchString(name) || !validDescription.MatchString(description):
		return nil, clientError("InvalidParameterValue", "Invalid security group name or description")
	case slices.ContainsFunc(c.now().sortedGroups(), func(g Group) bool { return strings.EqualFold(g.Name, name) }):
		return nil, clientError("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, VPC)
	}
	group := Group{ID: c.nextID("sg"), Name: name, Tags: tags, Egress: allOut}
	c.write(func(s state) { s.groups[group.ID] = group })
	return groupIDItem{group.ID}, nil
}

func (c *Cloud) deleteSecurityGroup(params url.Values) (reply, error) {
	group, err := c.groupToWrite(params.Get("GroupId"))
	if err != nil {
		return nil, err
	}
	if _, _, attached := c.now().findInterface(func(i Interface) bool { return slices.Contains(i.Groups, group.ID) }); attached {
		return nil, clientError("DependencyViolation", "resource %s has a dependent object", group.ID)
	}
	c.write(func(s state) { delete(s.groups, group.ID) })
	return done{true}, nil
}

func rulesIn(params url.Values) (rules []Rule, err error) {
	for i := 1; params.Has(fmt.Sprintf("IpPermissions.%d.IpProtocol", i)); i++ {
		at := fmt.Sprintf("IpPermissions.%d.", i)
		rule := Rule{Protocol: params.Get(at + "IpProtocol"), FromPort: number(params, at+"FromPort"), ToPort: number(params, at+"ToPort")}
		for _, kind := range [][2]string{{"IpRanges", "CidrIp"}, {"Ipv6Ranges", "CidrIpv6"}, {"Groups", "GroupId"}} {
			for j := 1; params.Has(fmt.Sprint(at, kind[0], ".", j, ".", kind[1])); j++ {
				item := fmt.Sprint(at, kind[0], ".", j, ".")
				rule.Peer, rule.Description = params.Get(item+kind[1]), params.Get(item+"Description")
				_, err := netip.ParsePrefix(rule.Peer)
				if err != nil && kind[0] != "Groups" || !validDescription.MatchString(rule.Description) || rule.FromPort > rule.ToPort {
					return nil, clientError("InvalidParameterValue", "Invalid rule %v", rule)
				}
				rules = append(rules, rule)
			}
		}
	}
	if len(rules) == 0 {
		return nil, clientError("MissingParameter", "The request must contain a rule")
	}
	return rules, nil
}

// editRules applies a change for each rule of a call to one list: all, or none.
// The index is that of the same rule in the list, or -1.
func editRules(of func(*Group) *[]Rule, change func(c *Cloud, rules []Rule, rule Rule, index int) ([]Rule, error)) handler {
	return func(c *Cloud, params url.Values) (reply, error) {
		group, missing := c.groupToWrite(params.Get("GroupId"))
		asked, err := rulesIn(params)
		if err = cmp.Or(missing, err); err != nil {
			return nil, err
		}
		rules := slices.Clone(*of(&group))
		for _, rule := range asked {
			if rules, err = change(c, rules, rule, slices.IndexFunc(rules, rule.sameAs)); err != nil {
				return nil, err
			}
		}
		*of(&group) = rules
		c.write(func(s state) { s.groups[group.ID] = group })
		return done{true}, nil
	}
}

func ingress(g *Group) *[]Rule { return &g.Ingress }
func egress(g *Group) *[]Rule  { return &g.Egress }

var errNoSuchRule = clientError("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")

func (c *Cloud) authorize(rules []Rule, rule Rule, index int) ([]Rule, error) {
	switch {
	case index >= 0:
		return nil, clientError("InvalidPermission.Duplicate", "the specified rule %v already exists", rule)
	case len(rules) >= c.settings.RulesPerGroup:
		return nil, clientError("RulesPerSecurityGroupLimitExceeded", "The maximum number of rules per security group has been reached.")
	default:
		return append(rules, rule), nil
	}
}

func (c *Cloud) revoke(rules []Rule, _ Rule, index int) ([]Rule, error) {
	switch {
	case index >= 0:
		return slices.Delete(rules, index, index+1), nil
	case c.settings.DefaultVPC:
		return rules, nil
	default:
		return nil, errNoSuchRule
	}
}

func (*Cloud) redescribe(rules []Rule, rule Rule, index int) ([]Rule, error) {
	if index < 0 {
		return nil, errNoSuchRule
	}
	rules[index] = rule
	return rules, nil
}

type peerItem struct {
	CIDR        string `xml:"cidrIp,omitempty"`
	IPv6        string `xml:"cidrIpv6,omitempty"`
	Group       string `xml:"groupId,omitempty"`
	Description string `xml:"description,omitempty"`
}

type permissionItem struct {
	Protocol string     `xml:"ipProtocol"`
	FromPort *int       `xml:"fromPort"`
	ToPort   *int       `xml:"toPort"`
	Ranges   []peerItem `xml:"ipRanges>item"`
	IPv6     []peerItem `xml:"ipv6Ranges>item"`
	Groups   []peerItem `xml:"groups>item"`
}

// permissionItems puts the rules for the same ports together, as EC2 does.
func permissionItems(rules []Rule) (items []*permissionItem) {
	byPorts := map[Rule]*permissionItem{}
	for _, rule := range rules {
		ports := Rule{Protocol: rule.Protocol, FromPort: rule.FromPort, ToPort: rule.ToPort}
		if byPorts[ports] == nil {
			byPorts[ports] = &permissionItem{Protocol: rule.Protocol}
			items = append(items, byPorts[ports])
		}
		item := byPorts[ports]
		if rule.Protocol != "-1" {
			item.FromPort, item.ToPort = &rule.FromPort, &rule.ToPort
		}
		switch {
		case strings.HasPrefix(rule.Peer, "sg-"):
			item.Groups = append(item.Groups, peerItem{Group: rule.Peer, Description: rule.Description})
		case strings.Contains(rule.Peer, ":"):
			item.IPv6 = append(item.IPv6, peerItem{IPv6: rule.Peer, Description: rule.Description})
		default:
			item.Ranges = append(item.Ranges, peerItem{CIDR: rule.Peer, Description: rule.Description})
		}
	}
	return items
}

func groupFields(group Group, name string) ([]string, bool) {
	if values, ok := tagField(group.Tags, name); ok {
		return values, true
	}
	return field(map[string]string{"group-id": group.ID, "group-name": group.Name}, name)
}

func (c *Cloud) describeSecurityGroups(params url.Values) (reply, error) {
	type item struct {
		ID      string            `xml:"groupId"`
		Name    string            `xml:"groupName"`
		VPCID   string            `xml:"vpcId"`
		Tags    []tagItem         `xml:"tagSet>item"`
		Ingress []*permissionItem `xml:"ipPermissions>item"`
		Egress  []*permissionItem `xml:"ipPermissionsEgress>item"`
	}
	var result struct {
		Items []item `xml:"securityGroupInfo>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	groups, err := filtered(params, c.visible().sortedGroups(), groupFields)
	groups, result.Next = page(c, params, groups)
	for _, g := range groups {
		result.Items = append(result.Items, item{g.ID, g.Name, VPC, tagItems(g.Tags), permissionItems(g.Ingress), permissionItems(g.Egress)})
	}
	shuffle(c, result.Items)
	return result, err
}
