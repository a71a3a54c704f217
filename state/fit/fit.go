// Package fit compares what a task asks for with what nodes offer. docs/operate/placement.md has the rules.
package fit

import (
	"maps"
	"slices"
	"strconv"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Suits reports whether a node could run the task if it were ready and idle.
func Suits(d *structs.Demand, node *structs.Node) bool {
	return (d.Pin == nil || d.Pin.Node == node.ID) && (d.NodeName == "" || d.NodeName == node.Name) && hasLabels(d, node) && meetsAffinity(d, node) &&
		node.Offers().Has(d.Needs) && node.Disabled()&d.Needs == 0 && largeEnough(d, node) && blockingTaint(d, node) == nil && !Bars(d, node) &&
		(d.Near == nil || d.Near.Node == node.ID) && !slices.Contains(d.Clashes, node.ID)
}

// SuitsWhenWell is Suits without what passes by itself: the node's problems, and the task's bars.
func SuitsWhenWell(d *structs.Demand, node *structs.Node) bool {
	demand, well := *d, *node
	demand.Barred, well.Problems = nil, nil
	return Suits(&demand, &well)
}

// Bars reports whether the task may not go to the node because of what went wrong there before.
func Bars(d *structs.Demand, node *structs.Node) bool { return slices.Contains(d.Barred, node.ID) }

// HasRoom reports whether a node has a free slot, free ports and enough free resources for the task.
func HasRoom(d *structs.Demand, node *structs.Node) bool {
	if !hasSlot(d, node) || TakenPort(d, node) != "" {
		return false
	}
	for name, amount := range d.Resources {
		if amount > node.Free(name) {
			return false
		}
	}
	return true
}

// Delays reports whether placing d on a node would take resources from the task that the node is reserved for.
// Slots do not count, because a task that ends and frees resources also frees a slot.
// Nor does a task that must run beside a daemon, which keeps its own room until that task has run.
func Delays(d, kept *structs.Demand, node *structs.Node) bool {
	if d.Near != nil {
		return false
	}
	for name, amount := range d.Resources {
		if wanted := kept.Resources[name]; wanted > 0 && amount+wanted > node.Free(name) {
			return true
		}
	}
	return false
}

// Shuns reports whether the node is the task's last resort: the task avoids it, or does not tolerate its PreferNoSchedule taint.
func Shuns(d *structs.Demand, node *structs.Node) bool {
	return slices.Contains(d.Avoided, node.ID) ||
		slices.ContainsFunc(node.Taints, func(t structs.Taint) bool { return t.Effect == structs.PreferNoSchedule && !tolerates(d, t) })
}

func hasLabels(d *structs.Demand, node *structs.Node) bool {
	for key, value := range d.Labels {
		if !hasLabel(node, key, value) {
			return false
		}
	}
	return true
}

func hasLabel(node *structs.Node, key, want string) bool {
	value, ok := node.Labels[key]
	return ok && value == want
}

func meetsAffinity(d *structs.Demand, node *structs.Node) bool {
	return len(d.Affinity) == 0 || slices.ContainsFunc(d.Affinity, func(term spec.NodeSelectorTerm) bool {
		for _, r := range term.MatchExpressions {
			if value, present := node.Labels[r.Key]; !meets(r, value, present) {
				return false
			}
		}
		// metadata.name is the only field that a valid demand names.
		return !slices.ContainsFunc(term.MatchFields, func(r spec.Requirement) bool { return !meets(r, node.Name, true) })
	})
}

func meets(r spec.Requirement, value string, present bool) bool {
	switch r.Operator {
	case "In":
		return present && slices.Contains(r.Values, value)
	case "NotIn":
		return !present || !slices.Contains(r.Values, value)
	case "Exists":
		return present
	case "DoesNotExist":
		return !present
	}
	has, err := strconv.ParseInt(value, 10, 64)
	if err != nil || len(r.Values) != 1 {
		return false
	}
	bound, err := strconv.ParseInt(r.Values[0], 10, 64)
	return err == nil && ((r.Operator == "Gt" && has > bound) || (r.Operator == "Lt" && has < bound))
}

func largeEnough(d *structs.Demand, node *structs.Node) bool {
	for name, amount := range d.Resources {
		if amount > node.Capacity[name] {
			return false
		}
	}
	return true
}

// blockingTaint returns the first taint that keeps the task off a node, or nil.
func blockingTaint(d *structs.Demand, node *structs.Node) *structs.Taint {
	for i, taint := range node.Taints {
		if taint.Effect != structs.PreferNoSchedule && !tolerates(d, taint) {
			return &node.Taints[i]
		}
	}
	return nil
}

func tolerates(d *structs.Demand, taint structs.Taint) bool {
	return slices.ContainsFunc(d.Tolerations, func(t spec.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == "Exists" || t.Value == taint.Value)
	})
}

// Relax lowers a demand until the node suits it, and describes each part that it drops. `weir run` uses it on its single node.
func Relax(d *structs.Demand, node *structs.Node) (dropped []string) {
	if d.NodeName != "" && d.NodeName != node.Name {
		dropped, d.NodeName = append(dropped, "the node "+d.NodeName), ""
	}
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		if !hasLabel(node, key, d.Labels[key]) {
			dropped = append(dropped, "the label "+key+"="+d.Labels[key])
			delete(d.Labels, key)
		}
	}
	if !meetsAffinity(d, node) {
		dropped, d.Affinity = append(dropped, "the affinity "+describeAffinity(d.Affinity)), nil
	}
	for _, name := range slices.Sorted(maps.Keys(d.Resources)) {
		if amount := d.Resources[name]; amount > node.Capacity[name] {
			dropped = append(dropped, structs.Resources{name: amount}.Describe())
			d.Resources[name] = node.Capacity[name]
			if d.Resources[name] == 0 {
				delete(d.Resources, name)
			}
		}
	}
	if taint := blockingTaint(d, node); taint != nil {
		dropped, d.Tolerations = append(dropped, "a node that lacks the taint "+taint.Key), []spec.Toleration{{Operator: "Exists"}}
	}
	return dropped
}
