//go:build iam

// Package iam has iam-simulate judge the policies in deploy/iam. That tool knows IAM's language, and which resources and
// condition keys each action has, and it owes nothing to the simulator. It cannot tell which resources EC2 checks for a
// call, so calls_test.go lists them. Run it with make iam.
package iam

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mooring-eip/mooring/test/lab/sandbox"
	"github.com/mooring-eip/mooring/test/lab/tools"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(sandbox.Config{}, m.Run)) }

// policy is a policy document. Its statements are passed on as they are.
type policy struct {
	Version   string
	Statement []map[string]any
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// shipped returns the policy of the "operator" or the "agent", filled in as the installation's steps do it.
func shipped(t *testing.T, part string) (p policy) {
	t.Helper()
	document := must(os.ReadFile(filepath.Join(must(tools.Root())(t), "deploy", "iam", part+".json")))(t)
	filled := strings.NewReplacer("<CLUSTER_NAME>", cluster, "<VPC_ID>", vpcID).Replace(string(document))
	if err := json.Unmarshal([]byte(filled), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func sidOf(statement map[string]any) string {
	sid, _ := statement["Sid"].(string)
	return sid
}

// without returns the policy less the statements whose Sid matches.
func (p policy) without(matches func(sid string) bool) policy {
	p.Statement = slices.DeleteFunc(slices.Clone(p.Statement), func(s map[string]any) bool { return matches(sidOf(s)) })
	return p
}

// simulation returns the tool's input for one access.
func (p policy) simulation(a access) map[string]any {
	return map[string]any{
		"identityPolicies":        []any{map[string]any{"name": "mooring", "policy": p}},
		"serviceControlPolicies":  []any{},
		"resourceControlPolicies": []any{},
		"request": map[string]any{
			"principal":        "arn:aws:iam::" + account + ":role/mooring",
			"action":           "ec2:" + a.action,
			"resource":         map[string]any{"accountId": account, "resource": a.arn},
			"contextVariables": a.keys,
		},
	}
}

type verdict struct{ Result, Error string }

// simulate runs the tool once, for all the simulations.
func simulate(t *testing.T, simulations []map[string]any) (verdicts []verdict) {
	t.Helper()
	root := must(tools.Root())(t)
	node := exec.CommandContext(t.Context(), "node", filepath.Join(root, "hack", "iam-simulate", "judge.cjs"))
	node.Env = []string{"NODE_PATH=" + filepath.Join(root, ".cache", "iam-simulate", "node_modules")}
	node.Stdin = bytes.NewReader(must(json.Marshal(simulations))(t))
	node.Stderr = t.Output()
	if err := json.Unmarshal(must(node.Output())(t), &verdicts); err != nil || len(verdicts) != len(simulations) {
		t.Fatalf("got %d verdicts on %d simulations, and the error %v", len(verdicts), len(simulations), err)
	}
	return verdicts
}

// judge returns the names of the calls that the policy allows, and of those that it denies.
func judge(t *testing.T, p policy, calls []call) (allowed, denied []string) {
	t.Helper()
	var simulations []map[string]any
	for _, c := range calls {
		for _, a := range c.accesses {
			simulations = append(simulations, p.simulation(a))
		}
	}
	verdicts := simulate(t, simulations)

	for _, c := range calls {
		own := verdicts[:len(c.accesses)]
		verdicts = verdicts[len(c.accesses):]
		// A request that the tool cannot make sense of must not pass for a denial.
		if i := slices.IndexFunc(own, func(v verdict) bool { return v.Error != "" }); i >= 0 {
			t.Fatalf("%s: the tool refuses %+v: %s", c.name, c.accesses[i], own[i].Error)
		}
		if slices.ContainsFunc(own, func(v verdict) bool { return v.Result != "Allowed" }) {
			denied = append(denied, c.name)
		} else {
			allowed = append(allowed, c.name)
		}
	}
	return allowed, denied
}
