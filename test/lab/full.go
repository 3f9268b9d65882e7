package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/mooring-eip/mooring/test/lab/sandbox"
	"github.com/mooring-eip/mooring/test/lab/tools"
	"github.com/mooring-eip/mooring/test/sim"
)

// systemPrograms come from the distribution's packages.
var systemPrograms = []string{"containerd", "runc", "nft", "iptables", "busybox", "mount", "git"}

// cniDirectories are where distributions put the reference CNI plugins.
var cniDirectories = []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}

func cniDirectory() string {
	for _, dir := range cniDirectories {
		if _, err := os.Stat(filepath.Join(dir, "portmap")); err == nil {
			return dir
		}
	}
	return ""
}

// FullMain runs a test binary's tests where the full lab can be used, and fails
// if they changed the host.
func FullMain(run func() int) int {
	before := hostState()
	status := sandbox.Main(sandbox.Config{Prepare: prepareFull, Cgroups: true}, run)
	if after := hostState(); os.Getpid() != 1 && !sandbox.Inside() && after != before {
		fmt.Fprintf(os.Stderr, "The lab changed the host.\nBefore:\n%s\nAfter:\n%s\n", before, after)
		return 1
	}
	return status
}

// hostState returns what kubelet and containerd are known to change or leave.
func hostState() string {
	var state strings.Builder
	for _, name := range hostSysctls {
		value, _ := os.ReadFile("/proc/sys/" + name)
		fmt.Fprintf(&state, "%s=%s", name, value)
	}
	for _, pattern := range []string{
		"/sys/fs/cgroup/mooring*", "/sys/fs/cgroup/*/mooring*", "/sys/fs/cgroup/k8s.io", "/sys/fs/cgroup/*/k8s.io",
		"/var/lib/kubelet", "/var/lib/cni", "/var/log/pods", "/var/log/ipamd.log", "/run/aws-node", "/run/containerd", "/run/netns/cni-*",
	} {
		found, _ := filepath.Glob(pattern)
		fmt.Fprintln(&state, pattern, found)
	}
	return state.String()
}

func prepareFull() ([]*os.File, error) {
	if os.Geteuid() != 0 {
		return nil, errNotRoot
	}
	missing := tools.Missing(systemPrograms)
	if cniDirectory() == "" {
		missing = append(missing, "the CNI plugins")
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the full lab lacks %s; on Debian, install containerd, runc, containernetworking-plugins, nftables, iptables, git and busybox-static",
			strings.Join(missing, ", "))
	}
	ctx := context.Background()
	if err := tools.Get(ctx, tools.Full); err != nil {
		return nil, err
	}
	// These are built here, where modules can be fetched.
	if err := tools.Build(ctx, "cni"); err != nil {
		return nil, err
	}
	return nil, tools.Make(ctx, "dist", "ARCHES="+runtime.GOARCH, "DIST=.cache/dist")
}

var errNotRoot = errors.New("the full lab needs root")

// NewFull starts a full lab, with no node and no Mooring yet: a User installs that.
// Nodes run kubelet, containerd, kube-proxy and the Amazon VPC CNI. There is no cluster DNS.
func NewFull(t T, with ...Option) *Lab {
	t.Helper()
	l := start(t, startControlPlane(t, true), append(with, func(o *options) { o.full = true }))
	l.admitCNI()
	l.startResolver()
	l.startRegistry()

	for program, flags := range map[string][]string{
		"kube-scheduler": nil,
		"kube-controller-manager": {
			"--root-ca-file", filepath.Join(l.plane.dir, "api.crt"),
			"--service-account-private-key-file", filepath.Join(l.plane.dir, "signing.key"),
			"--flex-volume-plugin-dir", filepath.Join(l.dir, "volume-plugins"),
		},
	} {
		flags = append(flags, "--kubeconfig", l.plane.adminKubeconfig(), "--leader-elect=false", "--secure-port=0")
		l.run(program, l.control, func() *exec.Cmd { return l.command(program, nil, flags...) })
	}
	l.pointAtSimulator()
	return l
}

// pointAtSimulator has the API server give Mooring's pods the simulator's endpoints
// and the operator its keys, as EKS does for Pod Identity. So the installation
// itself is the one that ships.
func (l *Lab) pointAtSimulator() {
	l.t.Helper()
	endpoints := []string{"AWS_ENDPOINT_URL_EC2=http://" + ec2Name, "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + metadataIP.String()}
	for part, variables := range map[string][]string{
		"agent":    endpoints,
		"operator": append([]string{"AWS_ACCESS_KEY_ID=" + string(Operator), "AWS_SECRET_ACCESS_KEY=simulated"}, endpoints...),
	} {
		var patches strings.Builder
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			fmt.Fprintf(&patches, `JSONPatch{op: "add", path: "/spec/containers/0/env/-", value: {"name": %q, "value": %q}},`, name, value)
		}
		l.Apply(fmt.Sprintf(simulatorPolicy, part, patches.String()))
		l.Eventually(func() error {
			pod, err := l.TryKubectl("", "-n=kube-system", "run", "trial", "--image=none", "--env=A=b", "--dry-run=server", "-o=yaml",
				"--labels=app.kubernetes.io/component="+part)
			return errors.Join(err, Expect(strings.Contains(pod, ec2Name), "the policy for the %s is not in force", part))
		})
	}
}

const simulatorPolicy = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {app.kubernetes.io/component: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  reinvocationPolicy: Never
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[%[2]s]'}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s}
`

// ec2Name is EC2's name in the VPC's resolver.
const ec2Name = "ec2." + sim.Region + ".lab.test"
