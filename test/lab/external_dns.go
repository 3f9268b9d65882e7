package lab

import (
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// ExternalDNSZone is the one zone that the lab's external-dns keeps.
const ExternalDNSZone = "example.com"

// ExternalDNS is the real external-dns, which keeps its records in memory.
type ExternalDNS struct{ *Process }

// StartExternalDNS runs external-dns beside the control plane, with more flags such as its sources. The program must be
// on PATH.
func (l *Lab) StartExternalDNS(flags ...string) ExternalDNS {
	l.t.Helper()
	args := append([]string{
		"--provider=inmemory", "--inmemory-zone=" + ExternalDNSZone, "--registry=noop", "--policy=sync", "--interval=1s",
		"--kubeconfig=" + l.plane.adminKubeconfig(), "--metrics-address=127.0.0.1:0",
	}, flags...)
	return ExternalDNS{l.run("external-dns", l.control, func() *exec.Cmd {
		return l.command("external-dns", []string{"AWS_EC2_METADATA_DISABLED=true"}, args...)
	})}
}

// recordChange matches a line such as "CREATE: a.example.com 0 IN A  192.0.2.1;192.0.2.2 []".
var recordChange = regexp.MustCompile(`(CREATE|UPDATE \(new\)|DELETE): (\S+) \d+ IN (\w+) +(\S+)`)

// Has checks all of the zone's records, each of which must be an A record with one IP. The in-memory provider shows
// them only in its log.
func (d ExternalDNS) Has(want map[string]netip.Addr) error {
	records := map[string]string{}
	for _, change := range recordChange.FindAllStringSubmatch(d.Log(), -1) {
		verb, key, targets := change[1], change[2]+" "+change[3], change[4]
		records[key] = targets
		if verb == "DELETE" {
			delete(records, key)
		}
	}

	var got, wanted []string
	for key, targets := range records {
		got = append(got, key+" "+targets)
	}
	for name, ip := range want {
		wanted = append(wanted, fmt.Sprintf("%s.%s A %s", name, ExternalDNSZone, ip))
	}
	slices.Sort(got)
	slices.Sort(wanted)
	return Equal("the zone", strings.Join(got, ", "), strings.Join(wanted, ", "))
}
