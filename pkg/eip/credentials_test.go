package eip_test

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

func TestADenialNamesTheSourceOfTheCredentials(t *testing.T) {
	for provider, want := range map[string]eip.CredentialSource{
		credentials.StaticCredentialsName:      eip.StaticKeys,
		config.CredentialsSourceName:           eip.StaticKeys,
		"SharedConfigCredentials: /etc/keys":   eip.StaticKeys,
		stscreds.WebIdentityProviderName:       eip.WebIdentity,
		endpointcreds.ProviderName:             eip.ContainerEndpoint,
		ec2rolecreds.ProviderName:              eip.InstanceProfile,
		"a provider that the SDK has not made": "",
	} {
		cloud := sim.New()
		cloud.Deny(sim.Match{})
		settings := simtest.Config(t, cloud, "")
		settings.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "simulated", Source: provider}, nil
		})
		client := eip.NewClient(settings)

		_, err := client.Addresses(t.Context())
		if failure, ok := errors.AsType[*eip.Error](err); !ok || failure.Credentials != want {
			t.Errorf("%s: got %#v, want the source %q", provider, err, want)
		}
		if failure, ok := errors.AsType[*eip.Error](err); !ok || failure.Role() != "test" {
			t.Errorf("%s: found no role in %v", provider, err)
		}
		if got, err := client.CredentialSource(t.Context()); got != want || err != nil {
			t.Errorf("%s: the client says %q and %v, want %q", provider, got, err, want)
		}
	}
}
