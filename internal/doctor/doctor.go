package doctor

import (
	"fmt"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Label marks the ConfigMaps that hold a Request.
const Label = "mooring.dev/doctor"

// The keys of such a ConfigMap, whose values are JSON.
const (
	RequestKey = "request"
	ReportKey  = "report"
)

// Request says what to examine.
type Request struct {
	// InventoryOnly asks for the inventory alone, and skips the checks.
	InventoryOnly bool `json:"inventoryOnly,omitempty"`
	// Node is the one node to examine. If it is empty, every node that wants an address is examined.
	Node string `json:"node,omitempty"`
	// APIHost is the API server's name or IP, as the user reaches it.
	APIHost string `json:"apiHost,omitempty"`
	// PodIPs is nil unless the cluster is known to run the VPC CNI.
	PodIPs *PodIPs `json:"podIPs,omitempty"`
}

// Report is the operator's answer.
type Report struct {
	Findings []Finding `json:"findings,omitempty"`
	// Inventory is nil if EC2 could not be read, and a finding then says why.
	Inventory *Inventory `json:"inventory,omitempty"`
}

// Inventory is what Mooring has made for the cluster and not removed.
type Inventory struct {
	Addresses  []Address         `json:"addresses,omitempty"`
	Interfaces []eip.InterfaceID `json:"interfaces,omitempty"`
	Groups     []eip.GroupID     `json:"groups,omitempty"`
}

// Address is an Elastic IP that Mooring allocated for the cluster.
type Address struct {
	// ID is the allocation ID.
	ID string `json:"id"`
	IP string `json:"ip"`
	// Retained is true if no ExternalIP stands for the address.
	Retained bool `json:"retained,omitempty"`
	// Associated is true if EC2 has the address associated with anything.
	Associated bool `json:"associated,omitempty"`
}

// Level is how a check came out.
type Level string

// The levels.
const (
	// OK means that the check passed.
	OK Level = "OK"
	// Skipped means that the check could not be made.
	Skipped Level = "SKIP"
	// Warning means that something may go wrong, or costs money.
	Warning Level = "WARN"
	// Failure means that something does not work. The plugin then exits with an error.
	Failure Level = "FAIL"
)

// Finding is the outcome of one check. The message of a warning or a failure says
// what to do.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Find returns a finding with a formatted message.
func Find(level Level, subject, format string, args ...any) Finding {
	return Finding{
		Level:   level,
		Subject: subject,
		Message: fmt.Sprintf(format, args...),
	}
}

// Of returns a finding with a problem's reason and message.
func Of(level Level, subject string, p *v1alpha1.Problem) Finding {
	return Find(level, subject, "%s: %s", p.Reason, p.Message)
}
