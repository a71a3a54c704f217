package fit

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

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
