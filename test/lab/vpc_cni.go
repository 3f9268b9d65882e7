package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/mooring-eip/mooring/test/sim"
)

// This file looks after the real Amazon VPC CNI on the full lab's nodes. nodefiles/boot.sh runs it.

// CNI is the VPC CNI in the simulator's call log.
const CNI sim.Caller = "vpc-cni"

// ipamd is the program of the CNI's daemon.
const ipamd = "aws-k8s-agent"

// cniPolicy allows what AWS's managed policy for the CNI does.
var cniPolicy = sim.Policy{Statement: []sim.Statement{
	{Effect: "Allow", Resource: []string{"*"}, Action: []string{
		"ec2:Describe*", "ec2:*NetworkInterface", "ec2:ModifyNetworkInterfaceAttribute", "ec2:*PrivateIpAddresses",
	}},
	{Effect: "Allow", Resource: []string{"arn:aws:ec2:*:*:network-interface/*"}, Action: []string{"ec2:CreateTags"}},
}}

// admitCNI gives the CNI its role. The CNI cannot work until metadata gives true device numbers.
func (l *Lab) admitCNI() {
	l.Cloud.Grant(CNI, cniPolicy)
	l.Cloud.Set(func(s *sim.Settings) { s.ZeroDeviceNumbers = false })
}

// prepareForCNI does what the node's image and the CNI's init container would.
func (n *Node) prepareForCNI(settings []string) {
	n.Net.Sysctl("ipv4/ip_forward", "1")
	n.Net.Sysctl("ipv4/conf/eth0/rp_filter", "2")
	n.writeCNISettings(settings)
}

func (n *Node) writeCNISettings(settings []string) {
	n.lab.t.Helper()
	n.lab.write(filepath.Join(filepath.Base(n.dir), "cni.env"), strings.Join(settings, "\n"))
}

func (n *Node) waitForCNI() {
	n.lab.t.Helper()
	n.lab.Eventually(func() error {
		pool, err := n.CNIPool()
		return errors.Join(err, Expect(len(pool) > 0, "the CNI of node %s has no interface", n.Name))
	})
}

// RestartRealCNI kills the CNI's daemon, and waits until it has started again with other settings.
func (n *Node) RestartRealCNI(settings ...string) {
	l := n.lab
	l.t.Helper()
	n.writeCNISettings(settings)
	old, err := n.ipamdPID()
	l.Check(err)
	l.Check(syscall.Kill(old, syscall.SIGKILL))
	l.Eventually(func() error {
		pid, err := n.ipamdPID()
		return errors.Join(err, Expect(pid != old, "the CNI of node %s has not ended", n.Name))
	})
	n.waitForCNI()
}

// ipamdPID finds the node's daemon. The sandbox's /proc shows no process but the lab's own.
func (n *Node) ipamdPID() (int, error) {
	all, err := procfs.AllProcs()
	for _, proc := range all {
		name, _ := proc.Comm()
		environment, _ := proc.Environ()
		if name == ipamd && slices.Contains(environment, "MY_NODE_NAME="+n.Name) {
			return proc.PID, nil
		}
	}
	return 0, errors.Join(err, fmt.Errorf("the CNI of node %s does not run", n.Name))
}

// CNIPool returns the IPs that the CNI has for pods, used or not, by the ID of their interface.
func (n *Node) CNIPool() (map[string][]netip.Addr, error) {
	answer, err := get(n.lab.ctx, n.Net, "http://127.0.0.1:61679/v1/enis")
	if err != nil {
		return nil, err
	}
	var cards map[string]struct {
		ENIs map[string]struct {
			AvailableIPv4Cidrs map[netip.Prefix]struct{}
		}
	}
	if err := json.Unmarshal([]byte(answer), &cards); err != nil {
		return nil, fmt.Errorf("reading the CNI's pool %q: %w", answer, err)
	}
	pool := map[string][]netip.Addr{}
	for _, card := range cards {
		for id, eni := range card.ENIs {
			pool[id] = nil
			for prefix := range eni.AvailableIPv4Cidrs {
				pool[id] = append(pool[id], prefix.Addr())
			}
		}
	}
	return pool, nil
}

// CNIKeepsOff checks that the CNI has no dedicated interface in its pool, and has never tried to change one.
func (n *Node) CNIKeepsOff() error {
	pool, err := n.CNIPool()
	errs := []error{err}
	for _, eni := range n.lab.OwnInterfaces() {
		_, inPool := pool[eni.ID]
		errs = append(errs, Expect(!inPool, "the CNI has taken the dedicated interface %s", eni.ID))
		for _, call := range n.lab.Cloud.Calls(sim.Match{Caller: CNI, Writes: true}) {
			params := call.Params.Encode()
			touches := strings.Contains(params, eni.ID) || eni.Attachment.ID != "" && strings.Contains(params, eni.Attachment.ID)
			errs = append(errs, Expect(!touches, "the CNI has called %s", params))
		}
	}
	return errors.Join(errs...)
}
