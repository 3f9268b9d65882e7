package sim

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tokenHeader  = "X-Aws-Ec2-Metadata-Token"             //nolint:gosec // A header's name.
	ttlHeader    = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds" //nolint:gosec // Likewise.
	maxTokenTTL  = 21600
	role         = "node-role"
	identityPath = "/latest/dynamic/instance-identity/document"
)

// MetadataSettings is how one instance's metadata service behaves.
type MetadataSettings struct {
	// Disabled makes it answer 403.
	Disabled bool
	// FrozenAt makes it show the account as it was then.
	FrozenAt time.Time
	// Describes makes it describe another instance.
	Describes InstanceID
	// NoRole takes away the instance profile.
	NoRole bool
	// SpotNotice gives the instance its two minutes' warning.
	SpotNotice bool
	// Lifecycle is its Auto Scaling group's target state for it, if it is in one.
	Lifecycle string
}

type metadataService struct {
	MetadataSettings

	tokens map[string]token
}

type token struct{ expires time.Time }

// SetMetadata replaces the settings of an instance's metadata service.
func (c *Cloud) SetMetadata(id InstanceID, settings MetadataSettings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.metadata[id].MetadataSettings = settings
}

// Metadata returns the handler of the metadata service. It knows an instance by
// the source address of its request.
func (c *Cloud) Metadata() http.Handler {
	return c.metadataHandler(func(r *http.Request) InstanceID {
		instance, _, _ := c.now().findInterface(func(i Interface) bool { return i.PrivateIP == sourceOf(r) })
		return instance.ID
	})
}

// MetadataOf returns a handler that answers anyone as if they were the instance.
func (c *Cloud) MetadataOf(id InstanceID) http.Handler {
	return c.metadataHandler(func(*http.Request) InstanceID { return id })
}

func (c *Cloud) metadataHandler(identify func(*http.Request) InstanceID) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		status, body := c.answerMetadata(identify(r), r)
		c.mu.Unlock()

		if r.Method == http.MethodPut && status == http.StatusOK {
			w.Header().Set(ttlHeader, r.Header.Get(ttlHeader))
		}
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func (c *Cloud) answerMetadata(id InstanceID, r *http.Request) (status int, body string) {
	service := c.metadata[id]
	if service == nil || service.Disabled {
		return http.StatusForbidden, ""
	}
	if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" {
		return service.issueToken(r)
	}
	// IMDSv1 is off.
	if time.Now().After(service.tokens[r.Header.Get(tokenHeader)].expires) {
		return http.StatusUnauthorized, ""
	}

	described := cmp.Or(service.Describes, id)
	s := c.at(cmp.Or(service.FrozenAt, time.Now().Add(-c.settings.MetadataLag)))
	if _, launched := s.instances[described]; !launched {
		s = c.atLaunch(described)
	}
	if r.URL.Path == identityPath {
		return http.StatusOK, identityDocument(s.instances[described])
	}
	entries := s.metadataEntries(s.instances[described], c.settings)
	entries["autoscaling/target-lifecycle-state"] = service.Lifecycle
	if service.SpotNotice {
		entries["spot/instance-action"] = fmt.Sprintf(`{"action":"terminate","time":%q}`, time.Now().Add(2*time.Minute).UTC().Format(time.RFC3339))
	}
	if !service.NoRole {
		entries["iam/security-credentials/"+role] = credentialsDocument(Caller(id))
	}
	return lookUp(entries, strings.TrimPrefix(r.URL.Path, "/latest/meta-data/"))
}

func (c *Cloud) atLaunch(id InstanceID) state {
	return c.history[slices.IndexFunc(c.history, func(s snapshot) bool { return s.instances[id].ID == id })].state
}

func (m *metadataService) issueToken(r *http.Request) (status int, body string) {
	ttl, err := strconv.Atoi(r.Header.Get(ttlHeader))
	switch {
	case r.Header.Get("X-Forwarded-For") != "":
		return http.StatusForbidden, ""
	case err != nil || ttl < 1 || ttl > maxTokenTTL:
		return http.StatusBadRequest, ""
	}
	value := fmt.Sprintf("token-%d", len(m.tokens))
	m.tokens[value] = token{expires: time.Now().Add(time.Duration(ttl) * time.Second)}
	return http.StatusOK, value
}

// metadataEntries returns the values by path. An empty one is absent.
func (s state) metadataEntries(instance Instance, settings Settings) map[string]string {
	entries := map[string]string{
		"instance-id": string(instance.ID), "instance-type": string(instance.Type), "instance-life-cycle": "on-demand",
		"placement/region": Region,
		"public-ipv4":      text(s.publicIP(instance)),
	}
	for device, eni := range instance.Interfaces {
		public := map[netip.Addr]netip.Addr{}
		if device == 0 {
			entries["placement/availability-zone"] = eni.Subnet.Zone
			entries["mac"], entries["local-ipv4"] = eni.MAC.String(), eni.PrivateIP.String()
			public[s.publicIP(instance)] = eni.PrivateIP
		}
		for _, ip := range eni.IPs() {
			address, _ := s.addressOn(ip)
			public[address.IP] = ip
		}
		delete(public, netip.Addr{})

		number := eni.Attachment.Device
		if settings.ZeroDeviceNumbers {
			number = 0
		}
		directory := "network/interfaces/macs/" + eni.MAC.String() + "/"
		for name, value := range map[string]string{
			"interface-id": eni.ID, "subnet-id": eni.Subnet.ID, "vpc-id": VPC,
			"device-number": strconv.Itoa(number), "security-group-ids": strings.Join(eni.Groups, "\n"),
			"local-ipv4s": lines(eni.IPs()), "public-ipv4s": lines(slices.Collect(maps.Keys(public))),
			"subnet-ipv4-cidr-block": eni.Subnet.Range.String(), "vpc-ipv4-cidr-blocks": VPCRange.String(),
		} {
			entries[directory+name] = value
		}
		for outside, inside := range public {
			entries[directory+"ipv4-associations/"+outside.String()] = inside.String()
		}
	}
	return entries
}

func lines(ips []netip.Addr) string {
	texts := make([]string, len(ips))
	for i, ip := range ips {
		texts[i] = ip.String()
	}
	return strings.Join(texts, "\n")
}

// lookUp answers with an entry, or with a directory's listing.
func lookUp(entries map[string]string, path string) (status int, body string) {
	if value := entries[path]; value != "" {
		return http.StatusOK, value
	}
	var names []string
	for full, value := range entries {
		if rest, ok := strings.CutPrefix(full, strings.TrimSuffix(path, "/")+"/"); ok && value != "" {
			names = append(names, strings.SplitAfter(rest, "/")[0])
		}
	}
	if len(names) == 0 {
		return http.StatusNotFound, ""
	}
	slices.Sort(names)
	return http.StatusOK, strings.Join(slices.Compact(names), "\n")
}

func identityDocument(instance Instance) string {
	return fmt.Sprintf(`{"accountId":%q,"region":%q,"instanceId":%q,"instanceType":%q}`, Account, Region, instance.ID, instance.Type)
}

func credentialsDocument(caller Caller) string {
	return fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"simulated","Token":"simulated","Expiration":%q}`,
		caller, time.Now().Add(6*time.Hour).UTC().Format(time.RFC3339))
}

// GetCredentials stands for a request to the credential endpoint in a Match.
const GetCredentials Action = "GetCredentials"

// Credentials returns the handler of a container credential endpoint, such as
// Pod Identity's, that vends the caller's key. Hold makes it hang.
func (c *Cloud) Credentials(caller Caller) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.meet(Call{Caller: caller, Action: GetCredentials}, holdRequest) != nil {
			<-r.Context().Done() // For good: clearing the fault helps only new requests.
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, credentialsDocument(caller))
	})
}
