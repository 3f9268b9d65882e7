//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

// install follows docs/install.md. The first step's values are the lab's.
func install(t *testing.T, l *lab.Lab) *lab.User {
	t.Helper()
	user := l.NewUser()
	user.Follow("2. Build and push")
	// Nothing but the package and the git repository is left to install from.
	user.Run(fmt.Sprintf("git -C %q rm -r --quiet .", user.Clone))
	user.Follow("3. Give each part its IAM role")
	user.EnforceRoles()
	t.Log("\n" + user.Follow("4. Install the chart"))
	l.RecordHistory()
	t.Log("\n" + user.Follow("5. Give a node an address"))
	return user
}

func programs(l *lab.Lab) []procfs.Proc {
	return slices.Concat(l.Containers("agent"), l.Containers("operator"))
}

// checkLifecycle holds one connection open through each way to restart, upgrade,
// uninstall and install again.
func checkLifecycle(t *testing.T, l *lab.Lab, user *lab.User, ip netip.Addr) {
	t.Helper()
	noWrites, stream := l.NoMore(sim.Match{Writes: true, Except: lab.CNI}), l.OpenStream(ip)
	replacing := func(what string, do func()) {
		t.Log(what)
		old := programs(l)
		do()
		l.Eventually(func() error {
			fresh := slices.DeleteFunc(programs(l), func(p procfs.Proc) bool {
				return slices.ContainsFunc(old, func(o procfs.Proc) bool { return o.PID == p.PID })
			})
			return lab.Equal("the number of new agents and operators", len(fresh), 4)
		})
		// Only a leader lists addresses, and it does so before it acts.
		quiet := l.NoMore(sim.Match{Caller: lab.Operator})
		l.Eventually(func() error { return lab.Expect(quiet() != nil, "no operator is leading") })
		l.Consistently(2*time.Second, noWrites)
	}
	uninstall := func(heading string) {
		l.Uninstalling(func() {
			user.Follow(heading)
			l.Eventually(func() error { return lab.Equal("the number of agents and operators", len(programs(l)), 0) })
		})
		left := l.Kubectl("get", "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings", "-o=name")
		l.Check(lab.Expect(!strings.Contains(left, "mooring"), "these are left:\n%s", left), l.ExternalIP("default-0").IsReady())
	}

	replacing("A connection survives a Helm upgrade, with no EC2 write", func() {
		user.Run(fmt.Sprintf("cd %q; git reset --quiet --hard; git commit --quiet --allow-empty --message=v2; IMAGE=${IMAGE%%1}2", user.Clone))
		user.Follow("2. Build and push")
		user.Follow("4. Install the chart")
		user.Run("kubectl apply --dry-run=server --validate=strict -f install.yaml")
	})
	uninstall("Uninstall")
	replacing("And an uninstall, and an install from git", func() {
		user.Run("export REF=$(git rev-parse HEAD~) IMAGE=${IMAGE%2}1")
		user.Follow("From git")
	})
	replacing("And an upgrade from git", func() {
		user.Run("export REF=$(git rev-parse HEAD) IMAGE=${IMAGE%1}2")
		user.Follow("From git")
	})
	uninstall("Uninstall without Helm")
	replacing("And make deploy", func() { user.Run(fmt.Sprintf("make -C %q deploy", user.Clone)) })
	replacing("And SIGKILL", func() {
		for _, program := range programs(l) {
			l.Check(syscall.Kill(program.PID, syscall.SIGKILL))
		}
	})
	l.Check(stream.Close(), noWrites(), l.ExternalIP("default-0").NeverWithdrawn())
}

func checkPurge(t *testing.T, l *lab.Lab, user *lab.User) {
	t.Helper()
	t.Log("\n" + user.Follow("Remove everything", "purge"))
	denied := slices.DeleteFunc(l.Cloud.Calls(sim.Match{}), func(call sim.Call) bool { return call.Code != "UnauthorizedOperation" || call.NamesGone })
	l.Check(errors.Join(l.HasAddresses(0), l.HasMade(0, 0, 0), lab.Expect(len(denied) == 0, "IAM denied %v", denied)))
}
