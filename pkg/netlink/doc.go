// Package netlink makes the kernel match a whole desired state. A Primary address needs only policy
// routing. Secondary addresses also need links and nftables.
//
// The package owns its routing tables, the rules that carry its protocol number, its nftables tables,
// the links that it has given its alias, and the IPs that it has given those.
// It touches nothing else. What it has set up stays when the process ends, and the next process can
// read it back.
//
// Start reading at Kernel.ApplyPrimary, which is the simple case, and then at Kernel.ApplySecondaries.
// Each reads what the kernel has, plans a list of changes, and applies those in a safe order. The
// parts of the plan come from these files:
//
//   - routing.go plans routes and policy rules.
//   - links.go plans the dedicated links, and ips.go tells Mooring's IPs on them from others'.
//   - table.go builds the nftables table, and records.go stores the addresses in it.
//   - stale.go decides which tracked connections must go, and conntrack.go deletes them.
//
// Kernel.ApplyRouted, in routed.go, stands apart from both.
package netlink
