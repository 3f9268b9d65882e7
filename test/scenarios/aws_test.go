package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

// These scenarios meet EC2 and IAM at their least helpful.

// Here only EC2's API has lost the zone, and its nodes run on. TestZoneIsLost takes the nodes too.
func TestDisruptedZoneHoldsUpNoOther(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	holder := l.AddNode("holder")
	kept, moved := l.Create("kept", lab.Spec{NodeName: "holder"}), l.Create("moved", lab.Spec{NodeName: "holder", Attachment: v1alpha1.AttachmentSecondary})
	keptIP, movedIP := kept.WaitReady(), moved.WaitReady()
	stranded := l.AddNode("stranded")
	healthy := l.AddNode("healthy", lab.Subnets(sim.ThirdZoneSubnet))

	restore := l.Cloud.DisruptZone(sim.Zone)
	waiting := l.Create("waiting", lab.Spec{NodeName: "stranded"})
	served := l.Create("served", lab.Spec{NodeName: "healthy"})
	moved.MoveTo("healthy")

	l.WaitForTraffic(served.WaitReady(), healthy)
	l.Eventually(func() error { return errors.Join(l.IsInSlotOn(movedIP, healthy), moved.IsReady()) })
	waiting.WaitFor(v1alpha1.ReasonEC2NoAnswer, "ec2:DescribeInstances")
	waitForDiagnosis(l, "healthy", 0, "OK permissions", "its agent answers")
	l.Check(l.IsOn(keptIP, holder), kept.NeverWithdrawn())
	for _, call := range l.Cloud.Calls(sim.Match{Action: sim.DescribeInstances}) {
		l.Check(lab.Expect(call.Params.Has("InstanceId.1"), "this call names no instance: %v", call.Params))
	}

	restore()
	l.WaitForTraffic(waiting.WaitReady(), stranded)
}

// Each removal is held on its way to EC2, while someone else removes the same thing.
func TestRemovingWhatIsGoneIsNoDenial(t *testing.T) {
	t.Parallel()
	for _, unauthorized := range []bool{true, false} {
		t.Run(fmt.Sprint("GoneIsUnauthorized=", unauthorized), func(t *testing.T) {
			l := parallel(t)
			l.Cloud.Set(func(s *sim.Settings) { s.GoneIsUnauthorized = unauthorized })
			l.EnforceIAM()
			l.StartOperator()
			l.AddNode("n1")
			web := l.Create("web", lab.Spec{NodeName: "n1", Attachment: v1alpha1.AttachmentSecondary, ReclaimPolicy: v1alpha1.ReclaimRelease})
			ip := web.WaitReady()
			eni := l.OwnInterfaces()[0]

			removals := map[sim.Action]func(){
				sim.DisassociateAddress:    func() { l.Cloud.Disassociate(ip) },
				sim.ReleaseAddress:         func() { l.Cloud.Release(ip) },
				sim.DeleteNetworkInterface: func() { l.Cloud.DeleteInterface(eni.ID) },
				sim.DeleteSecurityGroup:    func() { l.Cloud.DeleteGroup(eni.Groups[0]) },
			}
			for action, remove := range removals {
				forestall(t, l, action, remove)
			}
			web.Delete().WaitGone()
			l.Within(2*time.Minute, func() error { return l.HasMade(0, 0, 0) })

			l.Consistently(moment, func() error { return l.Called(sim.Match{Action: sim.DeleteSecurityGroup}, 1) })
			for action := range removals {
				calls := l.Cloud.Calls(sim.Match{Action: action})
				l.Check(lab.Expect(len(calls) == 1 && calls[0].NamesGone, "want one %s, of what was gone, and got %v", action, calls))
			}
			for _, version := range l.AllVersions() {
				for _, condition := range version.Status.Conditions {
					isFailure := slices.Contains([]v1alpha1.Reason{v1alpha1.ReasonAccessDenied, v1alpha1.ReasonEC2Error}, v1alpha1.Reason(condition.Reason))
					l.Check(lab.Expect(!isFailure, "the object said %s: %s", condition.Reason, condition.Message))
				}
			}
		})
	}
}

// forestall does something just before the next call of an action takes effect.
func forestall(t *testing.T, l *lab.Lab, action sim.Action, do func()) {
	t.Helper()
	hold := l.Cloud.HoldNext(sim.Match{Action: action})
	go func() {
		defer hold.Clear()
		select {
		case <-hold.Hit():
			do()
		case <-t.Context().Done():
		}
	}()
}

func TestOperatorWithTheNodesRoleIsToldToRestart(t *testing.T) {
	l := parallel(t)
	l.EnforceIAM()
	n1 := l.AddNode("n1")
	early := l.StartOperator(lab.On(n1), lab.NoCredentials)
	web := l.Create("web", lab.Spec{})

	web.WaitFor(v1alpha1.ReasonAccessDenied, `as the role "node-role"`, "the node's instance profile", "kubectl rollout restart")
	waitForDiagnosis(l, "", 1, "reaches EC2 in "+sim.Region+", with credentials from the node's instance profile", "kubectl rollout restart")

	early.Stop()
	l.StartOperator(l.CredentialEndpoint())
	web.WaitReserved()
	waitForDiagnosis(l, "", 0, "with credentials from Pod Identity")
}

func TestAgentWithAWrongClockIsToldSo(t *testing.T) {
	l := parallel(t)
	l.StartOperator(lab.Flags("--associate-by=agent"))
	l.Cloud.Fail(sim.Match{Caller: l.AddNode("n1").Caller()}, http.StatusBadRequest, "RequestExpired")

	l.Create("web", lab.Spec{NodeName: "n1"}).WaitFor(v1alpha1.ReasonAccessDenied, "RequestExpired", "clock")
}

func TestDoctorLeavesManagedAddressesOutOfTheQuota(t *testing.T) {
	l := parallel(t)
	for range 5 {
		l.Cloud.AllocateFor("alb")
	}
	l.StartOperator()
	l.AddNode("n1", lab.Labelled).WaitForAddress()

	l.Check(prints(l, "", "doctor", 0, "OK quota", "1 of its 5"))
}
