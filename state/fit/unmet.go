package fit

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Unmet says what no node offers a task, whatever their statuses. It is empty if one suits it, or there are none.
func Unmet(d *structs.Demand, nodes iter.Seq[*structs.Node]) string {
	var s search
	for node := range nodes {
		if Suits(d, node) {
			return ""
		}
		s.left = append(s.left, node)
	}
	if len(s.left) == 0 {
		return ""
	}
	if d.Pin != nil && !s.keep(func(n *structs.Node) bool { return n.ID == d.Pin.Node }) {
		return fmt.Sprintf("its volume claim %s was on the node %s, which was purged", d.Pin.Claim, d.Pin.NodeName)
	}
	if d.NodeName != "" && !s.keep(func(n *structs.Node) bool { return n.Name == d.NodeName }) {
		return "no node is named " + d.NodeName
	}
	if lack := s.byLabels(d); lack != "" {
		return lack
	}
	if !s.keep(func(n *structs.Node) bool { return meetsAffinity(d, n) }) {
		return "no " + s.noun() + " meets the affinity " + describeAffinity(d.Affinity)
	}
	if lack := s.byAbilities(d); lack != "" {
		return lack
	}
	if lack := s.bySize(d); lack != "" {
		return lack
	}
	return s.taints(d)
}

// search narrows the nodes down by one part of a demand after another, to find the part that leaves none.
type search struct {
	left     []*structs.Node
	narrowed bool
}

// keep drops the nodes that fail a test, unless all do, and reports whether any passed.
func (s *search) keep(test func(*structs.Node) bool) bool {
	passed := slices.DeleteFunc(slices.Clone(s.left), func(n *structs.Node) bool { return !test(n) })
	if len(passed) > 0 {
		s.left, s.narrowed = passed, s.narrowed || len(passed) < len(s.left)
	}
	return len(passed) > 0
}

func (s *search) noun() string {
	if s.narrowed {
		return "node that matches"
	}
	return "node"
}

func (s *search) byLabels(d *structs.Demand) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		label := key + "=" + d.Labels[key]
		if !slices.ContainsFunc(s.left, func(n *structs.Node) bool { return hasLabel(n, key, d.Labels[key]) }) {
			return "no " + s.noun() + " has the label " + label
		}
		all = append(all, label)
	}
	if !s.keep(func(n *structs.Node) bool { return hasLabels(d, n) }) {
		return "no " + s.noun() + " has the labels " + strings.Join(all, " and ") + " together"
	}
	return ""
}

func (s *search) byAbilities(d *structs.Demand) string {
	for need := range d.Needs.Each {
		if !s.keep(func(n *structs.Node) bool { return n.Offers().Has(need) }) {
			if s.narrowed {
				return need.Explain() + "; no node that matches is one"
			}
			return need.Explain() + "; there is none"
		}
	}
	return ""
}

func (s *search) bySize(d *structs.Demand) string {
	for _, name := range slices.Sorted(maps.Keys(d.Resources)) {
		var most int64
		for _, node := range s.left {
			most = max(most, node.Capacity[name])
		}
		switch needs := "the task needs " + (structs.Resources{name: d.Resources[name]}).Describe(); {
		case most == 0:
			return needs + "; no " + s.noun() + " has any"
		case most < d.Resources[name]:
			return needs + "; the most that any " + s.noun() + " has is " + structs.FormatAmount(name, most)
		}
	}
	if !s.keep(func(n *structs.Node) bool { return largeEnough(d, n) }) {
		return "no " + s.noun() + " has " + d.Resources.Describe() + " together"
	}
	return ""
}

func (s *search) taints(d *structs.Demand) string {
	var taints []string
	for _, node := range s.left {
		taint := barrier(d, node)
		taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+taint.Effect)
	}
	slices.Sort(taints)
	subject := fmt.Sprintf("the %d nodes that match have", len(s.left))
	if len(s.left) == 1 {
		subject = "the only node that matches, " + s.left[0].Name + ", has"
	}
	return subject + " the taint " + strings.Join(slices.Compact(taints), " or ") + ", which the task does not tolerate"
}

func describeAffinity(terms []spec.NodeSelectorTerm) string {
	var choices []string
	for _, term := range terms {
		var parts []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, strings.TrimSuffix(r.Key+" "+r.Operator+" ("+strings.Join(r.Values, ", ")+")", " ()"))
		}
		choices = append(choices, strings.Join(parts, " and "))
	}
	return strings.Join(choices, ", or ")
}
