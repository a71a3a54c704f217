package fit_test

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

func label(key, operator string, values ...string) spec.NodeSelectorTerm {
	return spec.NodeSelectorTerm{MatchExpressions: []spec.Requirement{{Key: key, Operator: operator, Values: values}}}
}

func TestAffinity(t *testing.T) {
	node := &structs.Node{Name: "n1", Labels: map[string]string{"zone": "a", "cores": "16"}}
	named := func(operator string) []spec.Requirement {
		return []spec.Requirement{{Key: "metadata.name", Operator: operator, Values: []string{"n1"}}}
	}
	type terms = []spec.NodeSelectorTerm
	for want, cases := range map[bool][]terms{
		true: {
			{label("zone", "In", "b", "a")}, {label("zone", "NotIn", "b")}, {label("rack", "NotIn", "")},
			{label("zone", "Exists")}, {label("rack", "DoesNotExist")}, {label("cores", "Gt", "9")}, {label("cores", "Lt", "100")},
			{{MatchFields: named("In")}}, {label("zone", "In", "b"), label("zone", "In", "a")},
		},
		false: {
			{label("zone", "In", "b")}, {label("rack", "In", "")}, {label("zone", "NotIn", "a")},
			{label("rack", "Exists")}, {label("zone", "DoesNotExist")}, {label("cores", "Gt", "16")}, {label("cores", "Lt", "16")},
			{label("zone", "Lt", "1")}, {label("rack", "Lt", "1")},
			{{MatchExpressions: label("zone", "Exists").MatchExpressions, MatchFields: named("NotIn")}},
		},
	} {
		for _, affinity := range cases {
			if fit.Suits(&structs.Demand{Affinity: affinity}, node) != want {
				t.Errorf("%+v should give %t", affinity, want)
			}
		}
	}
}

func TestTolerations(t *testing.T) {
	node := &structs.Node{Taints: []structs.Taint{{Key: "team", Value: "ml", Effect: "NoExecute"}}}
	for toleration, want := range map[spec.Toleration]bool{
		{Key: "team", Value: "ml"}: true,
		{Key: "team", Operator: "Equal", Value: "ml", Effect: "NoExecute"}: true,
		{Key: "team", Operator: "Exists"}:                                  true,
		{Operator: "Exists"}:                                               true,
		{Key: "team"}:                                                      false,
		{Key: "team", Value: "web"}:                                        false,
		{Key: "other", Operator: "Exists"}:                                 false,
		{Operator: "Exists", Effect: "NoSchedule"}:                         false,
	} {
		if fit.Suits(&structs.Demand{Tolerations: []spec.Toleration{toleration}}, node) != want {
			t.Errorf("%+v should give %t", toleration, want)
		}
	}
}

func TestUnmetNamesThePartThatLeavesNoNode(t *testing.T) {
	nodes := slices.Values([]*structs.Node{
		{Name: "a", Labels: map[string]string{"x": "1"}, Capacity: structs.Resources{"memory": 16<<30 - 1}},
		{Name: "b", Labels: map[string]string{"y": "1"}, Taints: []structs.Taint{{Key: "team", Value: "ml", Effect: "NoSchedule"}}},
	})
	for want, demand := range map[string]structs.Demand{
		"": {Labels: map[string]string{"x": "1"}},
		"no node has the labels x=1 and y=1 together":                                                       {Labels: map[string]string{"x": "1", "y": "1"}},
		"no node that matches has the label y=1":                                                            {NodeName: "a", Labels: map[string]string{"y": "1"}},
		"no node meets the affinity z Exists, or x Gt (1)":                                                  {Affinity: []spec.NodeSelectorTerm{label("z", "Exists"), label("x", "Gt", "1")}},
		"the task needs 16Gi memory; the most that any node has is 15.99Gi":                                 {Resources: structs.Resources{"memory": 16 << 30}},
		"the only node that matches, b, has the taint team=ml:NoSchedule, which the task does not tolerate": {NodeName: "b"},
	} {
		if got := fit.Unmet(&demand, nodes); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
