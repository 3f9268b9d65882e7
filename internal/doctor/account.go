package doctor

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// ownPoolPrefix begins the ID of a public IPv4 pool of the account's own. The addresses
// of such a pool do not count against the quota.
const ownPoolPrefix = "ipv4pool-ec2-"

// Credentials says that the operator reaches EC2, and as whom. The node's role is no fault in itself, since some
// installations mean to use it. If it lacks a permission, the dry runs fail.
func Credentials(s model.Snapshot, source eip.CredentialSource) Finding {
	return Find(OK, "credentials", "the operator of cluster %q reaches EC2 in %s%s",
		s.Cluster, s.Region, problem.WithCredentials(source))
}

// Quota judges the account's use of Elastic IPs. The error is that of reading the quota.
func Quota(s model.Snapshot, quota int, err error) Finding {
	const subject = "quota"
	if err != nil {
		return Find(Skipped, subject, "%s", problem.FromEC2("the operator", err).Message)
	}

	used := 0
	for _, address := range s.Addresses {
		// An address that a service manages, such as a load balancer's, is listed but uses no quota.
		if !strings.HasPrefix(address.Pool, ownPoolPrefix) && address.ManagedBy == "" {
			used++
		}
	}
	if used >= quota {
		return Find(Warning, subject, "the account has all %d of its Elastic IPs in this region; "+
			`before more are needed, raise the quota "EC2-VPC Elastic IPs" (L-0263D0A3)`, quota)
	}
	return Find(OK, subject, "the account has %d of its %d Elastic IPs in this region", used, quota)
}

// InventoryOf lists the addresses, interfaces and security groups that Mooring made for the cluster.
func InventoryOf(s model.Snapshot) *Inventory {
	inventory := &Inventory{}
	for _, address := range s.Addresses {
		if !s.AllocatedHere(address) {
			continue
		}
		inventory.Addresses = append(inventory.Addresses, Address{
			ID:         string(address.ID),
			IP:         address.IP.String(),
			Retained:   s.Retained(address),
			Associated: address.Association.Exists(),
		})
	}
	for _, networkInterface := range s.Network.Interfaces {
		if networkInterface.Tags[model.TagInstance] != "" {
			inventory.Interfaces = append(inventory.Interfaces, networkInterface.ID)
		}
	}
	for _, group := range s.Network.Groups {
		inventory.Groups = append(inventory.Groups, group.ID)
	}
	return inventory
}

// Leftovers warns of retained addresses, and of interfaces and security groups that were
// made for an instance that is not a node.
func Leftovers(s model.Snapshot, isNode func(eip.InstanceID) bool) []Finding {
	const subject = "leftovers"
	var findings []Finding
	for _, address := range InventoryOf(s).Addresses {
		if address.Retained {
			findings = append(findings, Find(Warning, subject, "%[1]s has no ExternalIP and is still billed; "+
				"adopt it with spec.address, or run kubectl eip release %[1]s", address.IP))
		}
	}

	warnIfOrphaned := func(id string, tags map[string]string) {
		instance := eip.InstanceID(tags[model.TagInstance])
		if instance == "" || isNode(instance) {
			return
		}
		findings = append(findings, Find(Warning, subject, "%s was made for instance %s, which is no node; "+
			"the operator removes it within a minute, unless an Elastic IP is on it or something else uses it",
			id, instance))
	}
	for _, networkInterface := range s.Network.Interfaces {
		warnIfOrphaned(string(networkInterface.ID), networkInterface.Tags)
	}
	for _, group := range s.Network.Groups {
		warnIfOrphaned(string(group.ID), group.Tags)
	}

	if len(findings) == 0 {
		return []Finding{Find(OK, subject, "nothing is retained or orphaned")}
	}
	return findings
}

// Endpoint judges the IPs that the API server's name resolves to inside the VPC.
func Endpoint(host string, ips []netip.Addr) Finding {
	const subject = "API endpoint"
	switch {
	case len(ips) == 0 || ips[0].IsLoopback():
		return Find(Skipped, subject, "the operator cannot tell where %s leads", host)
	case slices.ContainsFunc(ips, isPrivate):
		return Find(OK, subject, "%s is private inside the VPC", host)
	default:
		return Find(Warning, subject,
			"%s is public inside the VPC too, so a node that loses its public IP is cut off, "+
				"and any list of allowed CIDRs must have the Elastic IPs; turn on private access", host)
	}
}

// sharedAddressSpace is the range for carrier-grade NAT, which VPCs use as private space too.
var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(ip netip.Addr) bool {
	return ip.IsPrivate() || sharedAddressSpace.Contains(ip)
}
