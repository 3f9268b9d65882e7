package eni

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/retry"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// instanceState is what is kept of an instance from one reconcile to the next. Losing it costs only some calls and
// some time.
type instanceState struct {
	// instance is the input of the next plan.
	instance eniplan.Instance
	// factsExpire is when instance.Facts must be read again.
	factsExpire time.Time
	// factsUnavailable is true if the facts say only that EC2 could not be asked.
	factsUnavailable bool
	// refusedFirewalls holds why the primary interface does not join an object's group, by the object's name.
	refusedFirewalls map[string]*v1alpha1.Problem
	// harmChecked is true once it has been looked into whether Mooring's group does harm on the primary interface.
	harmChecked bool
	// newcomersRefusal is why no slot is made for an address that has never served.
	newcomersRefusal *v1alpha1.Problem
	// justAttached is true from when an interface is attached until the network plugin's settings have been checked.
	justAttached bool
	// backoffs holds the backoff of each operation that has failed, by the operation's key.
	backoffs map[string]retry.Backoff
	// clientToken is that of a CreateNetworkInterface that went unanswered. Sending it again makes no second interface.
	clientToken string
}

// lastError returns how the last attempt at an operation failed, or nil.
func (s *instanceState) lastError(operation eniplan.Operation) error {
	backoff := s.backoffs[operation.Key()]
	return backoff.Err()
}

// quotaRefusals returns the keys of the operations that EC2 last refused for a quota of groups or rules.
func (s *instanceState) quotaRefusals() map[string]bool {
	refused := map[string]bool{}
	for key, backoff := range s.backoffs {
		if eip.ClassOf(backoff.Err()) == eip.GroupQuotaExceeded {
			refused[key] = true
		}
	}
	return refused
}

func (s *instanceState) forgetQuotaRefusals() {
	for key := range s.quotaRefusals() {
		delete(s.backoffs, key)
	}
}

// keepBackoffsOf forgets the backoffs of all other operations.
func (s *instanceState) keepBackoffsOf(operations []eniplan.Operation) {
	maps.DeleteFunc(s.backoffs, func(key string, _ retry.Backoff) bool { return !hasKey(operations, key) })
}

func hasKey(operations []eniplan.Operation, key string) bool {
	return slices.ContainsFunc(operations, func(operation eniplan.Operation) bool { return operation.Key() == key })
}

// instanceStates holds each instance's state. The zero value is ready to use, and it is safe for concurrent use. The
// states themselves need no lock, because the work queue gives an instance to one worker at a time.
type instanceStates struct {
	mu   sync.Mutex
	byID map[eip.InstanceID]*instanceState
}

// get returns an instance's state, which it creates if there is none.
func (s *instanceStates) get(id eip.InstanceID) *instanceState {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.byID == nil {
		s.byID = map[eip.InstanceID]*instanceState{}
	}
	if s.byID[id] == nil {
		s.byID[id] = &instanceState{
			instance: eniplan.Instance{ID: id},
			backoffs: map[string]retry.Backoff{},
		}
	}
	return s.byID[id]
}

// forget drops an instance's state, and reports whether there was one.
func (s *instanceStates) forget(id eip.InstanceID) (known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	_, known = s.byID[id]
	delete(s.byID, id)
	return known
}

func (s *instanceStates) ids() []eip.InstanceID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.byID))
}
