package problem

import (
	"fmt"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// restartAdvice is needed because EKS gives a pod its role only as the pod is created.
const restartAdvice = "a pod gets its own role only when it is created, " +
	"so if the role is newer, restart the pods with kubectl rollout restart"

// sourceNames holds what a user calls each source of credentials.
var sourceNames = map[eip.CredentialSource]string{
	eip.StaticKeys:        "static keys",
	eip.WebIdentity:       "IRSA",
	eip.ContainerEndpoint: "Pod Identity",
	eip.InstanceProfile:   "the node's instance profile",
}

// denialRemedies says what to do about the error codes of eip.Denied that no change to a policy would cure.
//
//nolint:gosec // These speak of credentials, and hold none.
var denialRemedies = map[string]string{
	"AuthFailure":           "check its credentials and its node's clock, and that the resource is this account's",
	"InvalidClientTokenId":  "AWS does not know its access key, so replace its credentials",
	"SignatureDoesNotMatch": "its secret key is wrong, or a proxy alters its requests",
	"RequestExpired":        "its node's clock is wrong, or its credentials have expired",
	"OptInRequired":         "enable EC2 and this region for the account",
	"PendingVerification":   "AWS is still verifying the account; if that lasts, ask AWS Support",
	"Blocked":               "AWS has blocked the account; ask AWS Support",
}

// WithCredentials returns a clause that names a source of credentials, with its leading comma. It returns "" for a
// source that is not known.
func WithCredentials(source eip.CredentialSource) string {
	name, known := sourceNames[source]
	if !known {
		return ""
	}
	return ", with credentials from " + name
}

// denial says who was refused. It leaves out the rest of EC2's message, which differs with each session and call.
func denial(caller string, failure *eip.Error) *v1alpha1.Problem {
	refusal := fmt.Sprintf("%s was refused ec2:%s (%s)", caller, failure.Action, failure.Code)
	if role := failure.Role(); role != "" {
		refusal += fmt.Sprintf(" as the role %q", role)
	}
	return New(v1alpha1.ReasonAccessDenied, "%s%s; %s",
		refusal, WithCredentials(failure.Credentials), denialRemedy(failure))
}

func denialRemedy(failure *eip.Error) string {
	if remedy, known := denialRemedies[failure.Code]; known {
		return remedy
	}
	if failure.Credentials == eip.InstanceProfile {
		return "if it is meant to use the node's role, allow that action there; " + restartAdvice
	}
	return "allow that action in its IAM policy"
}
