package contract_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/test/contract"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

// account is a simulated account that the SDK's environment leads to. It has resources of someone else's.
type account struct {
	*sim.Cloud

	t *testing.T
	// alter may change a call before the simulator gets it, and after runs once the simulator has answered.
	alter func(url.Values)
	after func()
}

// inventory is all that an account has, but for terminated instances.
type inventory struct {
	addresses  []sim.Address
	instances  []sim.Instance
	interfaces []sim.Interface
	groups     []sim.Group
}

func (a *account) inventory() inventory {
	instances := slices.DeleteFunc(a.Instances(), func(i sim.Instance) bool { return i.State == sim.Terminated })
	return inventory{a.Addresses(), instances, a.Interfaces(), a.Groups()}
}

func newAccount(t *testing.T) *account {
	t.Helper()
	a := &account{Cloud: sim.New(), t: t, alter: func(url.Values) {}, after: func() {}}
	a.Set(func(s *sim.Settings) {
		s.AttachDelay, s.StateDelay = 5*time.Millisecond, 15*time.Millisecond
		s.Unthrottled = true // The simulator's quick answers would bring the calls closer together than AWS allows.
	})
	a.Grant("operator", simtest.ShippedPolicy(t, "operator", contract.Cluster))
	a.Associate(a.Allocate(map[string]string{"mooring.dev/cluster": contract.Cluster}).IP, a.Launch(sim.InstanceSpec{}).Interfaces[0])
	a.Allocate(nil)
	a.AddGroup()
	a.Backdate()

	var serving sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serving.Lock()
		defer serving.Unlock()
		if err := r.ParseForm(); err == nil {
			a.alter(r.PostForm)
		}
		a.EC2().ServeHTTP(w, r)
		a.after()
	}))
	t.Cleanup(server.Close)
	useEndpoint(t, server.URL)
	return a
}

// useEndpoint replaces all of the SDK's environment, so that no call can go anywhere else.
func useEndpoint(t *testing.T, endpoint string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	keys := filepath.Join(t.TempDir(), "credentials")
	const profiles = "[default]\naws_access_key_id=owner\naws_secret_access_key=simulated\n" +
		"[operator]\naws_access_key_id=operator\naws_secret_access_key=simulated\n"
	if err := os.WriteFile(keys, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", keys)
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_REGION", sim.Region)
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_ENDPOINT_URL_EC2", endpoint)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

// optedIn returns the flags of a run that goes ahead, and then some more.
func optedIn(more ...string) []string {
	return append([]string{"-accept-charges", "-subnet", sim.PublicSubnet.ID, "-patience=20s", "-settle=10ms"}, more...)
}

// run runs the command, checks its exit status and what it prints, and returns that.
func (a *account) run(ctx context.Context, args []string, status int, texts ...string) string {
	a.t.Helper()
	var out strings.Builder
	if got := contract.Main(ctx, args, &out); got != status {
		a.t.Errorf("the exit status is %d, want %d", got, status)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			a.t.Errorf("it does not print %q", text)
		}
	}
	if a.t.Failed() {
		a.t.Fatal(out.String())
	}
	return out.String()
}

// unchanged returns a check that the account has just what it has now.
func (a *account) unchanged() func() {
	before := a.inventory()
	return func() {
		a.t.Helper()
		if after := a.inventory(); !reflect.DeepEqual(before, after) {
			a.t.Errorf("the account had\n%+v\nand now has\n%+v", before, after)
		}
	}
}

func TestAssumptionsHoldOnTheSimulator(t *testing.T) {
	for name, test := range map[string]struct {
		set  func(*sim.Settings)
		seen []string
	}{
		"the default switches": {func(*sim.Settings) {}, []string{
			"repeating it: Resource.AlreadyAssociated", "the old ID: InvalidAssociationID.NotFound", "releasing it: success",
			"revoking it: success", "too many: AttachmentLimitExceeded", "an address: UnauthorizedOperation",
		}},
		"the other side of each": {func(s *sim.Settings) {
			s.Repeat = sim.RepeatMakesNewID
			s.DisassociateUnknownFails, s.DefaultVPC, s.GoneIsUnauthorized = false, false, false
			s.VagueErrors, s.OmitAllocatedIP = true, true
		}, []string{
			"ID is kept: false", "the old ID: success", "releasing it: InvalidIPAddress.InUse",
			"revoking it: InvalidPermission.NotFound", "too many: InvalidParameterValue", "an address: InvalidAllocationID.NotFound",
		}},
		"reads and writes that lag": {func(s *sim.Settings) {
			s.Repeat = sim.RepeatKeepsID
			s.ReadLag, s.LagWrites = 8*time.Millisecond, true
		}, []string{"repeating it: success", "ID is kept: true"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			a.Set(test.set)
			defer a.unchanged()()
			a.after = a.holdToThePlan()

			t.Log("\n" + a.run(t.Context(), optedIn("-operator-profile=operator"), 0, append(test.seen, "0 broken, 0 not checked, 0 skipped")...))
			a.expectNoWriteNames(a.inventory())
		})
	}
}

// holdToThePlan returns a check that what has been made since is tagged, and is no more than the plan says.
func (a *account) holdToThePlan() func() {
	theirs := idsOf(a.inventory())
	limits := map[string]int{"eipalloc": contract.MaxAddresses, "i": contract.MaxInstances, "eni": contract.MaxInterfaces, "sg": contract.MaxGroups}
	return func() {
		counts := map[string]int{}
		for id, tags := range idsOf(a.inventory()) {
			if _, isTheirs := theirs[id]; isTheirs {
				continue
			}
			kind, _, _ := strings.Cut(id, "-")
			if counts[kind]++; counts[kind] > limits[kind] || tags[contract.RunTag] == "" {
				a.t.Errorf("%s is number %d of its kind, and has the tags %v", id, counts[kind], tags)
			}
		}
	}
}

// idsOf returns the tags of each resource, by ID.
func idsOf(i inventory) map[string]map[string]string {
	ids := map[string]map[string]string{}
	for _, address := range i.addresses {
		ids[address.ID] = address.Tags
	}
	for _, instance := range i.instances {
		ids[string(instance.ID)] = instance.Tags
	}
	for _, eni := range i.interfaces {
		ids[eni.ID] = eni.Tags
	}
	for _, group := range i.groups {
		ids[group.ID] = group.Tags
	}
	return ids
}

func (a *account) expectNoWriteNames(theirs inventory) {
	a.t.Helper()
	ids := idsOf(theirs)
	for _, call := range a.Calls(sim.Match{Writes: true}) {
		for id := range ids {
			if strings.Contains(call.Params.Encode(), id) {
				a.t.Errorf("this call names someone else's %s: %v", id, call.Params)
			}
		}
	}
}

func TestWithoutTheOptInItOnlyPrintsThePlan(t *testing.T) {
	a := newAccount(t)

	a.run(t.Context(), []string{"-subnet", sim.PublicSubnet.ID}, 0,
		sim.PublicSubnet.ID, "2 Elastic IPs", "1 t3.micro", "0.026 US dollars an hour", contract.RunTag, "add -accept-charges")
	for _, bad := range [][]string{{"-accept-charges"}, {"-sweep=*"}, optedIn("-only=nothing"), optedIn("-only=("), optedIn("extra"), optedIn("-settle=0")} {
		a.run(t.Context(), bad, 2)
	}

	if calls := a.Calls(sim.Match{}); len(calls) > 0 {
		t.Errorf("it made the calls %v", calls)
	}
}

func TestNothingIsMadeThatCouldNotBeFoundAgain(t *testing.T) {
	a := newAccount(t)
	a.run(t.Context(), optedIn("-subnet=subnet-0"), 1, "Nothing was made", "InvalidSubnetID.NotFound")
	a.Deny(sim.Match{Action: sim.DescribeNetworkInterfaces})
	a.run(t.Context(), optedIn(), 1, "Nothing was made", "UnauthorizedOperation")

	if calls := a.Calls(sim.Match{Writes: true}); len(calls) > 0 {
		t.Errorf("it made the calls %v", calls)
	}
}

func TestVerdictsOtherThanHeld(t *testing.T) {
	ignoring := func(prefix string) func(*account) {
		return func(a *account) {
			a.alter = func(params url.Values) {
				for name := range params {
					if strings.HasPrefix(name, prefix) {
						params.Del(name)
					}
				}
			}
		}
	}
	for name, test := range map[string]struct {
		arrange func(*account)
		only    string
		status  int
		verdict string
	}{
		"EC2 takes a held address": {ignoring("AllowReassociation"), "address/held", 1, "BROKEN"},
		"EC2 ignores tokens":       {ignoring("ClientToken"), "interface/token", 1, "BROKEN"},
		"EC2 ignores dry runs":     {ignoring("DryRun"), "address/dry-run", 1, "BROKEN"},
		"EC2 ignores filters":      {ignoring("Filter"), "group/absent-rule", 0, "HELD"},
		"the policy lacks a grant": {
			func(a *account) { a.Deny(sim.Match{Caller: "operator", Action: sim.AttachNetworkInterface}) }, "iam/interfaces", 1, "BROKEN",
		},
		"the owner lacks a grant": {func(a *account) { a.Deny(sim.Match{Action: sim.AssociateAddress}) }, "address/detached-target", 1, "UNCHECKED"},
		"the quota is used up":    {func(a *account) { a.Set(func(s *sim.Settings) { s.Quota = 3 }) }, "address/displaced", 1, "UNCHECKED"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			defer a.unchanged()()
			test.arrange(a)
			a.run(t.Context(), optedIn("-operator-profile=operator", "-only", test.only), test.status, fmt.Sprintf("%-10s%s", test.verdict, test.only))
		})
	}

	t.Run("no profile for the operator", func(t *testing.T) {
		newAccount(t).run(t.Context(), optedIn("-only=iam/gone"), 0, "SKIPPED   iam/gone", "1 skipped")
	})
}

// The listings lag here, so what was made last is not listed when the clean-up begins.
func TestInterruptAtAnyWriteLeavesNothing(t *testing.T) {
	const writes = 8 // Those of the check itself.
	for last := 1; last <= writes; last++ {
		t.Run(fmt.Sprint(last), func(t *testing.T) {
			a := newAccount(t)
			a.Set(func(s *sim.Settings) { s.ReadLag, s.LagWrites = 40*time.Millisecond, true })
			defer a.unchanged()()
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			a.after = func() {
				if len(a.Calls(sim.Match{Writes: true})) == last {
					interrupt()
				}
			}

			a.run(ctx, optedIn("-only=instance/terminated"), 1, "Interrupted. Everything that was made has been removed.")
		})
	}
}

func TestLostReplyLeavesNothing(t *testing.T) {
	for _, action := range []sim.Action{sim.AllocateAddress, sim.CreateSecurityGroup} {
		a := newAccount(t)
		a.Set(func(s *sim.Settings) { s.ReadLag = 100 * time.Millisecond })
		unchanged := a.unchanged()
		a.LoseReply(sim.Match{Action: action})

		a.run(t.Context(), optedIn("-only=address/held", "-settle=200ms"), 1, "UNCHECKED")
		unchanged()
	}
}

func TestSweepRemovesWhatEarlierRunsLeft(t *testing.T) {
	a := newAccount(t)
	unchanged := a.unchanged()
	leave := func() (runID string) {
		defer a.ClearFaults()
		for _, action := range []sim.Action{sim.TerminateInstances, sim.ReleaseAddress, sim.DisassociateAddress} {
			a.Deny(sim.Match{Action: action})
		}
		out := a.run(t.Context(), optedIn("-only=instance/public-ip", "-patience=1s"), 3, "Something may be left")
		return regexp.MustCompile(`Remove it with -sweep=(\S+)\.`).FindStringSubmatch(out)[1]
	}
	a.Set(func(s *sim.Settings) { s.Quota, s.DefaultVPC = 10, false })
	leave()
	onlyTheFirst := a.unchanged()

	out := a.run(t.Context(), []string{"-sweep", leave()}, 0, "Removed eipalloc-", "Removed sg-", "Nothing is left")
	onlyTheFirst()
	if count := strings.Count(out, "Removed i-"); count != 1 {
		t.Errorf("it names %d instances:\n%s", count, out)
	}

	a.run(t.Context(), []string{"-sweep=all"}, 0, "Nothing is left")
	unchanged()
}
