package problem_test

import (
	"strings"
	"testing"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

func TestMessagesSayWhoFailedAndWhatToDo(t *testing.T) {
	const unauthorized = "You are not authorized to perform this operation. " +
		"User: arn:aws:sts::111122223333:assumed-role/eks-nodes/session-1 is not authorized to perform: " +
		"ec2:ReleaseAddress. Encoded authorization failure message: abc123"
	denied := func(code, message string, source eip.CredentialSource) eip.Error {
		return eip.Error{Class: eip.Denied, Code: code, Message: message, Credentials: source}
	}
	rejected := func(code string) eip.Error {
		return eip.Error{Class: eip.Rejected, Code: code, Message: "EC2's words."}
	}

	tests := map[string]struct {
		failure    eip.Error
		reason     v1alpha1.Reason
		has, lacks []string
	}{
		"the node's role": {
			denied("UnauthorizedOperation", unauthorized, eip.InstanceProfile), v1alpha1.ReasonAccessDenied,
			[]string{`role "eks-nodes"`, "the node's instance profile", "kubectl rollout restart"}, []string{"session-1", "abc123"},
		},
		"a role of its own": {
			denied("UnauthorizedOperation", unauthorized, eip.ContainerEndpoint), v1alpha1.ReasonAccessDenied,
			[]string{"Pod Identity", "IAM policy"}, []string{"restart"},
		},
		"an unknown caller": {
			denied("UnauthorizedOperation", "No.", ""), v1alpha1.ReasonAccessDenied,
			[]string{"(UnauthorizedOperation); allow"}, []string{"role", "credentials from"},
		},
		"a wrong clock":      {denied("RequestExpired", "", eip.InstanceProfile), v1alpha1.ReasonAccessDenied, []string{"clock"}, []string{"allow"}},
		"an unknown key":     {denied("InvalidClientTokenId", "", eip.StaticKeys), v1alpha1.ReasonAccessDenied, []string{"static keys", "replace"}, []string{"allow"}},
		"a blocked account":  {denied("Blocked", "", eip.WebIdentity), v1alpha1.ReasonAccessDenied, []string{"IRSA", "AWS Support"}, []string{"allow"}},
		"no credentials":     {eip.Error{Class: eip.NoCredentials}, v1alpha1.ReasonCredentialsUnavailable, []string{"kubectl rollout restart"}, nil},
		"no connection":      {eip.Error{Class: eip.Unreachable}, v1alpha1.ReasonEC2Unreachable, []string{"proxy"}, nil},
		"no gateway":         {rejected("Gateway.NotAttached"), v1alpha1.ReasonEC2Error, []string{"EC2's words; attach an internet gateway"}, nil},
		"a reverse record":   {rejected("InvalidAddress.PtrSet"), v1alpha1.ReasonEC2Error, []string{"reset-address-attribute"}, nil},
		"a locked address":   {rejected("InvalidAddress.Locked"), v1alpha1.ReasonEC2Error, []string{"AWS Support"}, nil},
		"an unknown refusal": {rejected("SomethingNew"), v1alpha1.ReasonEC2Error, []string{"SomethingNew: EC2's words."}, []string{";"}},
		"an instance's groups": {
			eip.Error{Class: eip.GroupQuotaExceeded, Code: "SecurityGroupsPerInstanceLimitExceeded"}, v1alpha1.ReasonFirewallQuotaExceeded,
			[]string{"take a group off"}, nil,
		},
	}
	for name, test := range tests {
		got := problem.FromEC2("the operator", &test.failure)
		if got.Reason != test.reason {
			t.Errorf("%s: got the reason %s, want %s", name, got.Reason, test.reason)
		}
		for _, text := range test.has {
			if !strings.Contains(got.Message, text) {
				t.Errorf("%s: %q lacks %q", name, got.Message, text)
			}
		}
		for _, text := range test.lacks {
			if strings.Contains(got.Message, text) {
				t.Errorf("%s: %q has %q", name, got.Message, text)
			}
		}
	}
}
