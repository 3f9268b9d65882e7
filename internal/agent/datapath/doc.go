// Package datapath decides what the node's kernel needs for the addresses that are placed on it, and
// keeps the kernel that way.
//
// Start reading at Router, which applies a Desired state and repairs it when something else damages
// it. The decisions for Secondary addresses take values and return values: recipient.go says who
// gets an address's traffic, secondary.go translates one placement, and layout.go combines those
// with what the kernel has already. The apply_*.go files hand the outcome to package netlink, which
// turns it into routes, rules and nftables. neighbours.go looks at the other programs on the node.
package datapath
