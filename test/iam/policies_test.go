//go:build iam

package iam

import (
	"slices"
	"strings"
	"testing"
)

// needs holds every call that each part makes.
var needs = map[string][]call{
	"operator": slices.Concat(core, adopting, ownRanges, doctor, firewalls, secondary),
	"agent":    slices.Concat(associating, associatingAdopted),
}

// expectOnly checks that a policy allows these calls, and no other that this package knows.
func expectOnly(t *testing.T, p policy, calls []call) {
	t.Helper()
	if _, denied := judge(t, p, calls); len(denied) > 0 {
		t.Errorf("it denies %q", denied)
	}
	others := slices.Concat(except(needs["operator"], calls), forbidden())
	if allowed, _ := judge(t, p, others); len(allowed) > 0 {
		t.Errorf("it allows %q", allowed)
	}
	t.Logf("%d calls to allow, and %d to deny", len(calls), len(others))
}

func TestEachPolicyAllowsWhatItsPartNeedsAndNoMore(t *testing.T) {
	for part, calls := range needs {
		t.Run(part, func(t *testing.T) { expectOnly(t, shipped(t, part), calls) })
	}
}

func TestOptionalStatementsCanBeRemoved(t *testing.T) {
	for name, test := range map[string]struct {
		part string
		// kept holds the beginnings of the optional statements' Sids that stay.
		kept  []string
		calls []call
	}{
		"an agent with none":    {"agent", nil, associating},
		"an operator with none": {"operator", nil, core},
		"adopted addresses":     {"operator", []string{"OptionalAdoptedAddresses"}, slices.Concat(core, adopting)},
		"own ranges":            {"operator", []string{"OptionalOwnRanges"}, slices.Concat(core, ownRanges)},
		"the doctor":            {"operator", []string{"OptionalDoctor"}, slices.Concat(core, doctor)},
		"firewalls":             {"operator", []string{"OptionalFirewall"}, slices.Concat(core, firewalls)},
		"Secondary addresses":   {"operator", []string{"OptionalFirewall", "OptionalSecondary"}, slices.Concat(core, firewalls, secondary)},
	} {
		t.Run(name, func(t *testing.T) {
			trimmed := shipped(t, test.part).without(func(sid string) bool {
				kept := slices.ContainsFunc(test.kept, func(prefix string) bool { return strings.HasPrefix(sid, prefix) })
				return strings.HasPrefix(sid, "Optional") && !kept
			})
			expectOnly(t, trimmed, test.calls)
		})
	}
}

// This also shows that the calls leave no statement untried.
func TestEveryStatementIsNeeded(t *testing.T) {
	for part, calls := range needs {
		whole := shipped(t, part)
		for _, statement := range whole.Statement {
			rest := whole.without(func(sid string) bool { return sid == sidOf(statement) })
			if _, denied := judge(t, rest, calls); len(denied) == 0 {
				t.Errorf("no call of the %s needs %s", part, sidOf(statement))
			}
		}
	}
}
