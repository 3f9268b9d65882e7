package lab

import (
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/sim"
)

//go:embed nodefiles
var nodeFiles embed.FS

// hostSysctls are the settings that kubelet overwrites for the whole host.
var hostSysctls = []string{
	"kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "vm/panic_on_oom",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// nodeSettings fills in the files in nodefiles/.
type nodeSettings struct {
	Node                                  *corev1.Node
	Dir, Kubeconfig, CNIDir, SandboxImage string
	ProxyMode                             ProxyMode
	PrivateIP, Resolver, EC2, Metadata    netip.Addr
	CNICaller                             sim.Caller
	Registry                              netip.AddrPort
	Sysctls                               []string
}

func (n *Node) startKubelet(o *nodeOptions) {
	l := n.lab
	l.t.Helper()
	home := fmt.Sprintf("node%d", n.number)
	n.dir = filepath.Join(l.dir, home)
	settings := nodeSettings{
		Node: &o.object, ProxyMode: o.proxyMode, Dir: n.dir, CNIDir: cniDirectory(), SandboxImage: BusyboxImage,
		Kubeconfig: l.write(filepath.Join(home, "kubeconfig"), l.AdminKubeconfig(apiAddress(l.apiIPForNodes()))),
		PrivateIP:  n.Primary().PrivateIP, Resolver: resolverIP, EC2: l.ec2IPForNodes(), Metadata: metadataIP, CNICaller: CNI,
		Registry: registryAddress, Sysctls: hostSysctls,
	}
	n.prepareForCNI(o.cniSettings)
	files, err := template.ParseFS(nodeFiles, "nodefiles/*")
	must(l.t, err)
	for _, file := range files.Templates() {
		var content strings.Builder
		must(l.t, file.Execute(&content, settings))
		l.write(filepath.Join(home, file.Name()), content.String())
	}

	l.t.Cleanup(func() { l.printPodLogs(settings.Dir) })
	n.processes = append(n.processes, l.run("node-"+n.Name, n.Net, func() *exec.Cmd {
		cmd := l.command("sh", nil, filepath.Join(settings.Dir, "boot.sh"))
		cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
		return cmd
	}))
	l.Eventually(func() error {
		_, err := l.TryKubectl("", "wait", "--for=condition=Ready", "--timeout=10s", "node", n.Name)
		return err
	})
	n.waitForCNI()
}

func (l *Lab) printPodLogs(dir string) {
	podLogs, _ := filepath.Glob(filepath.Join(dir, "log", "pods", "*", "*", "*.log"))
	cniLogs, _ := filepath.Glob(filepath.Join(dir, "log", "*.log"))
	for _, path := range slices.Concat(podLogs, cniLogs) {
		if content, err := os.ReadFile(path); err == nil && l.t.Failed() {
			l.t.Logf("%s ends:\n%s", strings.TrimPrefix(path, l.dir), tail(string(content), logTail))
		}
	}
}

// Containers returns the full lab's running processes of the "operator" or the
// "agent". The sandbox's /proc shows no process but the lab's own.
func (l *Lab) Containers(program string) (found []procfs.Proc) {
	l.t.Helper()
	all, err := procfs.AllProcs()
	must(l.t, err)
	for _, proc := range all {
		if args, err := proc.CmdLine(); err == nil && len(args) > 0 && args[0] == "/"+program {
			found = append(found, proc)
		}
	}
	return found
}

// RunningPod waits until a full lab's pod of the default namespace runs, and
// starts the lab's servers in the pod's network namespace.
func (l *Lab) RunningPod(name string) *Pod {
	l.t.Helper()
	p := &Pod{Namespace: "default", Name: name, lab: l}
	l.Eventually(func() error {
		object := &corev1.Pod{}
		if err := l.Client.Get(l.ctx, client.ObjectKey{Namespace: p.Namespace, Name: name}, object); err != nil {
			return err
		}
		p.IP, _ = netip.ParseAddr(object.Status.PodIP)
		all, err := procfs.AllProcs()
		for _, proc := range all {
			environment, _ := proc.Environ()
			if slices.Contains(environment, "HOSTNAME="+name) && object.Status.Phase == corev1.PodRunning && object.DeletionTimestamp == nil {
				p.Net = netns.Of(l.t, proc.PID)
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("pod %s is %s; the objects: %s", name, object.Status.Phase, l.summary()))
	})
	p.Phone = l.startServers(p.Net, name)
	return p
}
