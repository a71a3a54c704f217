package fit

import (
	"cmp"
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
	if near := d.Near; near != nil && near.Awaited {
		return "the daemon " + near.Name + ", whose address the task was given, is not ready"
	}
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
	if pin := d.Pin; pin != nil {
		s.narrow(func(n *structs.Node) bool { return n.ID == pin.Node }, "its volume claim "+pin.Claim+" was on the node "+pin.NodeName+", which was purged")
	}
	if near := d.Near; near != nil {
		s.narrow(func(n *structs.Node) bool { return n.ID == near.Node }, "the daemon "+near.Name+" was on the node "+near.NodeName+", which was purged")
	}
	s.narrow(func(n *structs.Node) bool { return d.NodeName == "" || n.Name == d.NodeName }, "no node is named "+d.NodeName)
	s.byLabels(d)
	s.narrow(func(n *structs.Node) bool { return meetsAffinity(d, n) }, "no "+s.noun()+" meets the affinity "+describeAffinity(d.Affinity))
	s.byAbilities(d)
	s.bySize(d)
	s.narrow(func(n *structs.Node) bool { return !Bars(d, n) }, "there is no other "+s.noun())
	s.narrow(func(n *structs.Node) bool { return !slices.Contains(d.Clashes, n.ID) }, "a daemon of its workflow has one of its ports on every "+s.noun())
	if s.lack != "" {
		return s.lack
	}
	if i := slices.IndexFunc(s.left, func(n *structs.Node) bool { return blockingTaint(d, n) == nil }); i >= 0 {
		return Unhealthy(d, s.left[i]) // Only a driver that has failed can keep the task off this node.
	}
	return s.describeTaints(d)
}

// Unsuited explains why one node does not suit a task, in words that speak of no other.
func Unsuited(d *structs.Demand, node *structs.Node) string {
	switch missing := d.Needs &^ node.Offers(); {
	case d.NodeName != "" && d.NodeName != node.Name:
		return "it asks for the node " + d.NodeName
	case !hasLabels(d, node):
		return "its nodeSelector excludes that node"
	case !meetsAffinity(d, node):
		return "its affinity excludes that node"
	case missing != 0:
		return missing.Explain()
	case blockingTaint(d, node) != nil:
		return "it does not tolerate the taint " + blockingTaint(d, node).Key
	default:
		return "it needs " + d.Resources.Describe() + ", which is more than that node has"
	}
}

// Unhealthy says which problem keeps a task off a node, and what to do about it. It returns "" if none does.
func Unhealthy(d *structs.Demand, node *structs.Node) string {
	problem := node.ProblemFor(d.Needs)
	if problem == nil {
		return ""
	}
	return "on " + node.Name + ", " + problem.Cause + "; " + problem.Remedy
}

// search narrows the nodes down by one part of a demand after another, to find the first part that leaves none.
type search struct {
	left     []*structs.Node
	narrowed bool
	// lack explains that part, once it is found.
	lack string
}

// narrow drops the nodes that fail a test. If all fail, it keeps them and records lack.
func (s *search) narrow(test func(*structs.Node) bool, lack string) {
	if !slices.ContainsFunc(s.left, test) {
		s.lack = cmp.Or(s.lack, lack)
		return
	}
	before := len(s.left)
	s.left = slices.DeleteFunc(s.left, func(n *structs.Node) bool { return !test(n) })
	s.narrowed = s.narrowed || len(s.left) < before
}

func (s *search) noun() string {
	if s.narrowed {
		return "node that matches"
	}
	return "node"
}

// byLabels blames one label if no node has it, and otherwise their combination.
func (s *search) byLabels(d *structs.Demand) {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		label := key + "=" + d.Labels[key]
		if !slices.ContainsFunc(s.left, func(n *structs.Node) bool { return hasLabel(n, key, d.Labels[key]) }) {
			s.lack = cmp.Or(s.lack, "no "+s.noun()+" has the label "+label)
		}
		all = append(all, label)
	}
	s.narrow(func(n *structs.Node) bool { return hasLabels(d, n) }, "no "+s.noun()+" has the labels "+strings.Join(all, " and ")+" together")
}

func (s *search) byAbilities(d *structs.Demand) {
	for need := range d.Needs.Each {
		none := "; there is none"
		if s.narrowed {
			none = "; no node that matches is one"
		}
		s.narrow(func(n *structs.Node) bool { return n.Offers().Has(need) }, need.Explain()+none)
	}
}

// bySize blames one resource if no node has enough of it, and otherwise their combination.
func (s *search) bySize(d *structs.Demand) {
	for _, name := range slices.Sorted(maps.Keys(d.Resources)) {
		var most int64
		for _, node := range s.left {
			most = max(most, node.Capacity[name])
		}
		switch needs := "the task needs " + (structs.Resources{name: d.Resources[name]}).Describe(); {
		case most == 0:
			s.lack = cmp.Or(s.lack, needs+"; no "+s.noun()+" has any")
		case most < d.Resources[name]:
			s.lack = cmp.Or(s.lack, needs+"; the most that any "+s.noun()+" has is "+structs.FormatAmount(name, most))
		}
	}
	s.narrow(func(n *structs.Node) bool { return largeEnough(d, n) }, "no "+s.noun()+" has "+d.Resources.Describe()+" together")
}

func (s *search) describeTaints(d *structs.Demand) string {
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
