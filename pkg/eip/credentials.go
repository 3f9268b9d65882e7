package eip

import (
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// CredentialSource is where the SDK found the caller's credentials. It is empty for a source that has no constant.
// The SDK takes the first source that is set up, so a pod that lacks a role of its own silently gets the node's.
type CredentialSource string

// The sources that a program in a cluster is likely to have.
const (
	// StaticKeys are keys from the environment, from a file or from the program itself.
	StaticKeys CredentialSource = "StaticKeys"
	// WebIdentity is a role that is assumed with a service account's token, as with IRSA.
	WebIdentity CredentialSource = "WebIdentity"
	// ContainerEndpoint is a local service that hands out credentials, as the Pod Identity Agent does.
	ContainerEndpoint CredentialSource = "ContainerEndpoint"
	// InstanceProfile is the node's role, from instance metadata.
	InstanceProfile CredentialSource = "InstanceProfile"
)

// sourceByProvider holds the names that the SDK's providers give themselves.
var sourceByProvider = map[string]CredentialSource{
	"StaticCredentials":           StaticKeys,
	"EnvConfigCredentials":        StaticKeys,
	"SharedConfigCredentials":     StaticKeys,
	"WebIdentityCredentials":      WebIdentity,
	"CredentialsEndpointProvider": ContainerEndpoint,
	"EC2RoleProvider":             InstanceProfile,
}

func sourceOf(credentials aws.Credentials) CredentialSource {
	provider, _, _ := strings.Cut(credentials.Source, ":") // A file's path may follow.
	return sourceByProvider[provider]
}

// CredentialSource says where the client's credentials come from. It makes no call to EC2.
func (c *Client) CredentialSource(ctx context.Context) (CredentialSource, error) {
	if c.credentials == nil {
		return "", errNoProvider
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()

	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return "", err
	}
	return sourceOf(credentials), nil
}

// assumedRole matches the caller in the message of a denial. The role's name is followed by that of the session.
var assumedRole = regexp.MustCompile(`User: arn:[\w-]+:sts::\d+:assumed-role/([\w+=,.@-]+)/`)

// Role returns the name of the IAM role that a denial's message gives as the caller, or "" if it gives none.
func (e *Error) Role() string {
	match := assumedRole.FindStringSubmatch(e.Message)
	if match == nil {
		return ""
	}
	return match[1]
}
