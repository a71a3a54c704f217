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

// Unmet explains why no node suits a task, whatever the nodes' statuses. It returns "" if a node does, or if there are no nodes.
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
	for _, by := range []func(*structs.Demand) string{s.byPin, s.byName, s.byLabels, s.byAffinity, s.byAbilities, s.bySize} {
		if lack := by(d); lack != "" {
			return lack
		}
	}
	return s.taints(d)
}

// search narrows the nodes down by one part of a demand after another, to find the part that leaves none.
type search struct {
	left     []*structs.Node
	narrowed bool
}

// narrow drops the nodes that fail a test. If all fail, it keeps them and returns lack, the explanation.
func (s *search) narrow(test func(*structs.Node) bool, lack string) string {
	if !slices.ContainsFunc(s.left, test) {
		return lack
	}
	before := len(s.left)
	s.left = slices.DeleteFunc(s.left, func(n *structs.Node) bool { return !test(n) })
	s.narrowed = s.narrowed || len(s.left) < before
	return ""
}

func (s *search) noun() string {
	if s.narrowed {
		return "node that matches"
	}
	return "node"
}

func (s *search) byPin(d *structs.Demand) string {
	if d.Pin == nil {
		return ""
	}
	return s.narrow(func(n *structs.Node) bool { return n.ID == d.Pin.Node },
		fmt.Sprintf("its volume claim %s was on the node %s, which was purged", d.Pin.Claim, d.Pin.NodeName))
}

func (s *search) byName(d *structs.Demand) string {
	return s.narrow(func(n *structs.Node) bool { return d.NodeName == "" || n.Name == d.NodeName }, "no node is named "+d.NodeName)
}

func (s *search) byAffinity(d *structs.Demand) string {
	return s.narrow(func(n *structs.Node) bool { return meetsAffinity(d, n) }, "no "+s.noun()+" meets the affinity "+describeAffinity(d.Affinity))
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
	return s.narrow(func(n *structs.Node) bool { return hasLabels(d, n) }, "no "+s.noun()+" has the labels "+strings.Join(all, " and ")+" together")
}

func (s *search) byAbilities(d *structs.Demand) string {
	for need := range d.Needs.Each {
		none := "; there is none"
		if s.narrowed {
			none = "; no node that matches is one"
		}
		lack := s.narrow(func(n *structs.Node) bool { return n.Offers().Has(need) }, need.Explain()+none)
		if lack != "" {
			return lack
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
	return s.narrow(func(n *structs.Node) bool { return largeEnough(d, n) }, "no "+s.noun()+" has "+d.Resources.Describe()+" together")
}

func (s *search) taints(d *structs.Demand) string {
	var taints []string
	for _, node := range s.left {
		taint := blockingTaint(d, node)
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
