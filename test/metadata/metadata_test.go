//go:build metadata

// Package metadata tests pkg/nodeinfo against amazon-ec2-metadata-mock, which is AWS's own reading of the metadata
// service and owes nothing to the simulator. Run it with make metadata.
package metadata

import (
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/mooring-eip/mooring/pkg/nodeinfo"
	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/lab/sandbox"
	"github.com/mooring-eip/mooring/test/lab/tools"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(sandbox.Config{}, m.Run)) }

const (
	host, port = "127.0.0.1", "1338"
	endpoint   = "http://" + host + ":" + port
	patience   = 20 * time.Second
)

// The mock gives each of its notices at once, unless a flag delays it.
const (
	noSpotNotice        = "--mock-delay-sec=3600"
	noAutoScalingNotice = "--asg-termination-delay-sec=3600"
	noRebalanceAdvice   = "--rebalance-delay-sec=3600"
)

// startMock runs the mock in a network namespace of its own, and returns a client of it. It requires IMDSv2.
func startMock(t *testing.T, args ...string) *nodeinfo.Client {
	t.Helper()
	root, err := tools.Root()
	if err != nil {
		t.Fatal(err)
	}
	namespace := netns.New(t)
	program := filepath.Join(root, ".cache", "metadata-mock", "ec2-metadata-mock")
	mock := exec.CommandContext(t.Context(), program, append(args, "--hostname", host, "--port", port, "--imdsv2")...)
	mock.Dir = t.TempDir()
	mock.Env = []string{"HOME=" + mock.Dir} // It would read a configuration file from there.
	mock.Stderr = t.Output()
	if err := namespace.Do(mock.Start); err != nil {
		t.Fatalf("starting the mock, which make metadata builds: %v", err)
	}
	t.Cleanup(func() { _ = mock.Wait() }) // The end of the test has killed it.

	eventually(t, "the mock listens", func() bool {
		connection, err := namespace.Dial(t.Context(), "tcp", host+":"+port)
		return err == nil && connection.Close() == nil
	})
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint)
	return nodeinfo.NewClient(aws.Config{
		HTTPClient:    &http.Client{Transport: &http.Transport{DialContext: namespace.Dial}},
		ConfigSources: []any{config.LoadOptions{EC2IMDSEndpoint: endpoint, EC2IMDSClientEnableState: imds.ClientEnabled}},
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestInstanceAndItsAddresses(t *testing.T) {
	client := startMock(t)

	// These are the mock's defaults.
	instance, err := client.Instance(t.Context())
	primary := instance.Primary
	got := []string{instance.ID, instance.Region, primary.ID, primary.MAC.String(), primary.PrivateIP.String(), primary.Gateway().String()}
	want := []string{"i-1234567890abcdef0", "us-east-1", "eni-0f95d3625f5c521cc", "0e:49:61:0f:c3:11", "172.16.34.43", "192.0.2.1"}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v and %v, want %v", got, err, want)
	}

	public := netip.MustParseAddr("192.0.2.54")
	if ip, err := client.PublicIP(t.Context()); err != nil || ip != public {
		t.Errorf("the public IP is %v, with the error %v", ip, err)
	}
	if ips, err := client.PublicIPs(t.Context(), primary.MAC); err != nil || !slices.Equal(ips, []netip.Addr{public}) {
		t.Errorf("the interface's public IPs are %v, with the error %v", ips, err)
	}
	vpc := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	if ranges, err := client.VPCRanges(t.Context(), primary.MAC); err != nil || !slices.Equal(ranges, vpc) {
		t.Errorf("the VPC's ranges are %v, with the error %v", ranges, err)
	}
}

func TestAnInterfaceThatIsNotShownHasNoPublicIPs(t *testing.T) {
	ips, err := startMock(t).PublicIPs(t.Context(), []byte{2, 0, 0, 0, 0, 1})
	if err != nil || len(ips) > 0 {
		t.Errorf("got %v and %v", ips, err)
	}
}

func TestNotices(t *testing.T) {
	for name, test := range map[string]struct {
		args []string
		want nodeinfo.Notice
	}{
		"in service":               {[]string{noSpotNotice, noAutoScalingNotice, noRebalanceAdvice}, ""},
		"advice to rebalance":      {[]string{noSpotNotice, noAutoScalingNotice}, ""},
		"in no Auto Scaling group": {[]string{"spot", noSpotNotice}, ""},
		"spot termination":         {[]string{"spot", "--action=terminate"}, nodeinfo.SpotInterruption},
		"spot stop":                {[]string{"spot", "--action=stop"}, nodeinfo.SpotInterruption},
		"spot hibernation":         {[]string{"spot", "--action=hibernate"}, nodeinfo.SpotInterruption},
		"scaling in":               {[]string{noSpotNotice}, nodeinfo.AutoScalingRemoval},
		"both at once":             {nil, nodeinfo.SpotInterruption},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := startMock(t, test.args...).Notice(t.Context()); err != nil || got != test.want {
				t.Errorf("got %q and %v, want %q", got, err, test.want)
			}
		})
	}
}

func TestANoticeThatComesLaterIsSeen(t *testing.T) {
	client := startMock(t, "--mock-delay-sec=4", noAutoScalingNotice)
	notice := func() nodeinfo.Notice {
		notice, err := client.Notice(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return notice
	}

	if early := notice(); early != "" {
		t.Fatalf("got %q before it was due", early)
	}
	eventually(t, "the notice comes", func() bool { return notice() == nodeinfo.SpotInterruption })
}
