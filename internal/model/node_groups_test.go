package model_test

import (
	"testing"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/pkg/eip"
)

func TestCheckMayJoinGroup(t *testing.T) {
	untagged := eip.Group{ID: "sg-1", Tags: map[string]string{"Name": "nodes"}}
	tagged := eip.Group{ID: "sg-2", Tags: map[string]string{"kubernetes.io/cluster/any": "shared"}}
	moorings := eip.Group{ID: "sg-3", Tags: map[string]string{model.TagAddress: "eipalloc-1"}}
	for name, c := range map[string]struct {
		label  string
		groups []eip.Group
		want   v1alpha1.Reason
	}{
		"unknown groups":              {},
		"a tagged group":              {groups: []eip.Group{tagged}},
		"a tagged group and another":  {groups: []eip.Group{untagged, tagged}},
		"several, which are no worse": {groups: []eip.Group{untagged, {ID: "sg-4"}}},
		"a lone untagged group":       {groups: []eip.Group{untagged}, want: v1alpha1.ReasonClusterTagMissing},
		"and one of Mooring's":        {groups: []eip.Group{moorings, untagged}, want: v1alpha1.ReasonClusterTagMissing},
		"Karpenter's node":            {"karpenter.sh/nodepool", []eip.Group{tagged}, v1alpha1.ReasonSecurityGroupDrift},
	} {
		node := modeltest.Node(1, "true")
		node.Labels[c.label] = "default"
		if got := modeltest.ReasonOf(model.CheckMayJoinGroup(&node, c.groups)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
