package contract

import (
	"cmp"
	"fmt"
	"io"
)

const (
	// RunTag is on everything that a run makes. Its value is the run's ID.
	RunTag = "mooring.dev/contract-run"
	// Cluster is the cluster's name in the policy that the checks of IAM need. No real cluster may have that name.
	Cluster = "mooring-contract"

	clusterTag = "mooring.dev/cluster"
)

// The most that exists at any time. An instance's own interface is one of the interfaces.
const (
	MaxAddresses  = 2
	MaxInstances  = 1
	MaxInterfaces = 3
	MaxGroups     = 2
)

// The instance type, and the limits that AWS documents for it.
const (
	instanceType          = "t3.micro"
	interfacesPerInstance = 2
	ipsPerInterface       = 2
)

// The list prices in us-east-1, in US dollars an hour.
const (
	publicIPPrice = 0.005
	instancePrice = 0.0104
	// volumePrice is for the 8 GiB of gp3 that the default image has.
	volumePrice = 8 * 0.08 / 730

	hourlyPrice = MaxAddresses*publicIPPrice + MaxInstances*(instancePrice+volumePrice+publicIPPrice)
)

// printPlan says what a run will make, and what that costs.
func printPlan(out io.Writer, o options) {
	fmt.Fprintf(out, `This checks %d of Mooring's assumptions about EC2, in the subnet %s.
Each check makes what it needs, and removes it afterwards. At any time there are at most:

  %d Elastic IPs, which count against the account's quota
  %d %s instance, with a public IP and a root volume, which admits no traffic
  %d network interfaces
  %d security groups

At us-east-1's list prices that is at most %.3f US dollars an hour, and a run should take well under an hour.
All of it gets the tag %s. Nothing without that tag is changed.

`, len(o.selected()), cmp.Or(o.subnet, "that -subnet names"),
		MaxAddresses, MaxInstances, instanceType, MaxInterfaces, MaxGroups, hourlyPrice, RunTag)
}
