// Package simtest points the AWS SDK at a simulator on loopback.
package simtest

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/mooring-eip/mooring/test/lab/tools"
	"github.com/mooring-eip/mooring/test/sim"
)

// Config returns a configuration for the cloud's EC2, and for the metadata of one
// of its instances. It takes nothing from the environment.
func Config(t *testing.T, cloud *sim.Cloud, instance sim.InstanceID) aws.Config {
	t.Helper()
	ec2, metadata := httptest.NewServer(cloud.EC2()), httptest.NewServer(cloud.MetadataOf(instance))
	t.Cleanup(func() {
		cloud.ClearFaults()
		ec2.Close()
		metadata.Close()
	})

	cfg := aws.Config{Region: sim.Region, BaseEndpoint: &ec2.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "simulated", "")}
	cfg.ConfigSources = append(cfg.ConfigSources, config.LoadOptions{EC2IMDSEndpoint: metadata.URL, EC2IMDSClientEnableState: imds.ClientEnabled})
	// Should a client ever ignore the above, it still must not find the real address.
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	return cfg
}

// ShippedPolicy returns the policy of the "operator" or the "agent" from deploy/iam, filled in for a cluster in the
// simulator's VPC.
func ShippedPolicy(t *testing.T, part, cluster string) sim.Policy {
	t.Helper()
	root, err := tools.Root()
	if err != nil {
		t.Fatal(err)
	}
	document, err := os.ReadFile(filepath.Join(root, "deploy", "iam", part+".json"))
	if err != nil {
		t.Fatal(err)
	}
	filled := strings.NewReplacer("<CLUSTER_NAME>", cluster, "<VPC_ID>", sim.VPC).Replace(string(document))
	policy, err := sim.ParsePolicy([]byte(filled))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}
