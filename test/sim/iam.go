package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Policy is an IAM policy, of the part of the language that allows and does not deny.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows some actions on some resources.
type Statement struct {
	Sid, Effect      string
	Action, Resource oneOrMore
	// Condition holds the values by operator and by key.
	Condition map[string]map[string]oneOrMore
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(encoded []byte) error {
	if bytes.HasPrefix(encoded, []byte(`"`)) {
		encoded = slices.Concat([]byte("["), encoded, []byte("]"))
	}
	return json.Unmarshal(encoded, (*[]string)(o))
}

// maxPolicySize is IAM's limit on a managed policy, not counting white space.
const maxPolicySize = 6144

// ActionsInPolicy returns the actions that a policy file names, in IAM's form, such as ec2:AssociateAddress.
func ActionsInPolicy(path string) (sets.Set[string], error) {
	document, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	policy, err := ParsePolicy(document)
	if err != nil {
		return nil, err
	}
	actions := sets.New[string]()
	for _, statement := range policy.Statement {
		actions.Insert(statement.Action...)
	}
	return actions, nil
}

// ParsePolicy refuses what the simulator could not enforce.
func ParsePolicy(document []byte) (policy Policy, err error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&policy); err != nil {
		return policy, fmt.Errorf("reading the policy: %w", err)
	}
	if size := len(bytes.Join(bytes.Fields(document), nil)); size > maxPolicySize {
		return policy, fmt.Errorf("the policy has %d characters, and IAM allows %d", size, maxPolicySize)
	}
	for _, statement := range policy.Statement {
		for operator := range statement.Condition {
			if operator != "StringEquals" && operator != "ArnLike" {
				err = fmt.Errorf("statement %s has the operator %s", statement.Sid, operator)
			}
		}
		if statement.Effect != "Allow" {
			err = fmt.Errorf("statement %s has the effect %s", statement.Sid, statement.Effect)
		}
	}
	return policy, err
}

// Enforce holds every instance's role to one policy, and every other caller to another.
func (c *Cloud) Enforce(instances, others Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policies = map[bool]Policy{true: instances, false: others}
}

// Grant holds one caller to a policy of its own, whatever Enforce says of the others.
func (c *Cloud) Grant(caller Caller, policy Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grants[caller] = policy
}

// access is one action on one resource. A call is allowed if each of its is.
type access struct {
	action, arn string
	keys        map[string]string
}

func (s Statement) allows(a access) bool {
	for operator, byKey := range s.Condition {
		for key, values := range byKey {
			value, present := a.keys[key]
			if !present || operator == "ArnLike" && !compile(values).MatchString(value) || operator != "ArnLike" && !slices.Contains(values, value) {
				return false
			}
		}
	}
	return compile(s.Action).MatchString("ec2:"+a.action) && compile(s.Resource).MatchString(a.arn)
}

func (c *Cloud) authorized(call Call) bool {
	policy, enforced := c.grants[call.Caller]
	if !enforced {
		policy, enforced = c.policies[strings.HasPrefix(string(call.Caller), "i-")]
	}
	if !enforced {
		return true
	}
	accesses := c.now().accesses(call)
	if c.settings.GoneIsUnauthorized {
		accesses = append(accesses, c.now().accessesToGone(call)...)
	}
	return !slices.ContainsFunc(accesses, func(a access) bool {
		return !slices.ContainsFunc(policy.Statement, func(s Statement) bool { return s.allows(a) })
	})
}

// denialOf is IAM's refusal of a call. It names the caller's role and session, and no two are the same.
func denialOf(call Call) *apiError {
	session := fmt.Sprintf("%s/session-%d", call.Caller, os.Getpid())
	if strings.HasPrefix(string(call.Caller), "i-") {
		session = role + "/" + string(call.Caller)
	}
	denial := *errUnauthorized
	denial.message += fmt.Sprintf(" User: arn:aws:sts::%s:assumed-role/%s is not authorized to perform: ec2:%s. Encoded authorization failure message: %x",
		Account, session, call.Action, call.Began.UnixNano())
	return &denial
}

func arn(kind, id string) string {
	return fmt.Sprintf("arn:aws:ec2:%s:%s:%s/%s", Region, Account, kind, id)
}

// createdKinds holds the kind of resource that each creating action makes.
var createdKinds = map[Action]string{
	AllocateAddress: "elastic-ip", CreateSecurityGroup: "security-group", CreateNetworkInterface: "network-interface", RunInstances: "instance",
}

// accesses returns what a call touches. It leaves out the resources that do not exist.
func (s state) accesses(call Call) (all []access) {
	if !call.Action.IsWrite() {
		return []access{{action: string(call.Action), arn: "*"}}
	}
	touch := func(kind, id string, tags map[string]string, inVPC bool) {
		keys := map[string]string{}
		for key, value := range tags {
			keys["aws:ResourceTag/"+key] = value
		}
		if inVPC {
			keys["ec2:Vpc"] = arn("vpc", VPC)
		}
		all = append(all, access{string(call.Action), arn(kind, id), keys})
	}

	params := call.Params
	interfaces, instance := append(list(params, "ResourceId"), params.Get("NetworkInterfaceId")), params.Get("InstanceId")
	for _, address := range s.addresses {
		if address.ID == params.Get("AllocationId") || slices.Contains(list(params, "ResourceId"), address.ID) {
			touch("elastic-ip", address.ID, address.Tags, false)
		} else if id := address.Association.ID; id != "" && id == params.Get("AssociationId") {
			touch("elastic-ip", address.ID, address.Tags, false)
			interfaces = append(interfaces, address.Association.Interface)
		}
	}
	for _, eni := range s.allInterfaces() {
		byAttachment := eni.Attachment.ID != "" && slices.Contains([]string{params.Get("AttachmentId"), params.Get("Attachment.AttachmentId")}, eni.Attachment.ID)
		// That a change of groups is checked against the instance too is the less forgiving reading.
		regrouped := call.Action == ModifyNetworkInterfaceAttribute && eni.ID == params.Get("NetworkInterfaceId")
		if byAttachment || regrouped {
			instance = string(eni.Attachment.Instance)
		}
		if byAttachment || slices.Contains(interfaces, eni.ID) {
			touch("network-interface", eni.ID, eni.Tags, true)
		}
	}
	for _, id := range append(list(params, "SecurityGroupId"), params.Get("GroupId")) {
		if group, exists := s.groups[id]; exists {
			touch("security-group", id, group.Tags, true)
		}
	}
	for id := range sets.New(list(params, "InstanceId")...).Insert(instance).Delete("") {
		touch("instance", id, s.instances[InstanceID(id)].Tags, false)
	}
	all = append(all, accessesToUntagged(call)...)
	return append(all, creation(call.Action, params)...)
}

// accessesToUntagged returns a write's accesses to the kinds of resource that have no tags in the simulator.
func accessesToUntagged(call Call) (all []access) {
	action, params := string(call.Action), call.Params
	if id := params.Get("SubnetId"); id != "" {
		all = append(all, access{action, arn("subnet", id), map[string]string{"ec2:Vpc": arn("vpc", VPC)}})
	}
	for kind, id := range map[string]string{"vpc": params.Get("VpcId"), "ipv4pool-ec2": params.Get("PublicIpv4Pool")} {
		if id != "" {
			all = append(all, access{action: action, arn: arn(kind, id)})
		}
	}
	if id := params.Get("IpamPoolId"); id != "" {
		all = append(all, access{action: action, arn: fmt.Sprintf("arn:aws:ec2::%s:ipam-pool/%s", Account, id)})
	}
	if call.Action == AuthorizeSecurityGroupIngress {
		all = append(all, access{action: action, arn: arn("security-group-rule", "*")})
	}
	return all
}

// accessesToGone returns a write's accesses to the resources that it names and that do not exist.
func (s state) accessesToGone(call Call) (all []access) {
	if !call.Action.IsWrite() {
		return nil
	}
	check := func(kind, id string, exists bool) {
		if id != "" && !exists {
			all = append(all, access{action: string(call.Action), arn: arn(kind, id)})
		}
	}
	params := call.Params

	allocation, association := params.Get("AllocationId"), params.Get("AssociationId")
	check("elastic-ip", allocation, s.addresses[allocation].ID != "")
	check("elastic-ip", association, slices.ContainsFunc(s.sortedAddresses(), func(a Address) bool { return a.Association.ID == association }))

	eni, attachment := params.Get("NetworkInterfaceId"), params.Get("AttachmentId")
	_, eniExists := s.interfaceByID(eni)
	check("network-interface", eni, eniExists)
	_, _, attachmentExists := s.findInterface(func(i Interface) bool { return i.Attachment.ID == attachment })
	check("network-interface", attachment, attachmentExists)

	for _, group := range append(list(params, "SecurityGroupId"), params.Get("GroupId")) {
		check("security-group", group, s.groups[group].ID != "")
	}
	return all
}

// creation returns the accesses to the resource that a call would create.
func creation(action Action, params url.Values) []access {
	kind, creates := createdKinds[action]
	if !creates {
		return nil
	}
	tags, _ := tagsToCreate(params, kind) // The call itself reports bad ones.
	keys := map[string]string{}
	for key, value := range tags {
		keys["aws:RequestTag/"+key] = value
	}
	all := []access{{string(action), arn(kind, "*"), keys}}
	if len(tags) > 0 {
		all = append(all, access{"CreateTags", arn(kind, "*"), map[string]string{"ec2:CreateAction": string(action)}})
	}
	return all
}
