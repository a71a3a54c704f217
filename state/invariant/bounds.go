package invariant

import (
	"fmt"
	"maps"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// checkCensus checks the counts that the limits on objects, namespaces and clean-ups go by.
// A count may be above its limit, since data from before the limit is kept.
func (c *checker) checkCensus(view *state.View) {
	actual := map[string]state.Footprint{}
	addFootprints[*structs.ConfigMap](c, actual)
	addFootprints[*structs.Secret](c, actual)
	addFootprints[*structs.Object](c, actual)
	addFootprints[*structs.Lock](c, actual)
	if counted := maps.Collect(view.Footprints()); !maps.Equal(counted, actual) {
		c.breach("the objects are counted as %.500s, but are %.500s", fmt.Sprint(counted), fmt.Sprint(actual))
	}
	checkCount[*structs.Tally](c, view.Census().Namespaces)
	checkCount[*structs.Cleanup](c, view.Census().Cleanups)
}

func addFootprints[R structs.Row](c *checker, sums map[string]state.Footprint) {
	for row := range state.All[R](c.Reader) {
		if namespace, f := state.FootprintOf(row); f.Objects > 0 {
			sums[namespace] = state.Footprint{Objects: sums[namespace].Objects + f.Objects, Bytes: sums[namespace].Bytes + f.Bytes}
		}
	}
}

// checkAbsentNodes checks that the absent nodes are within their limit, and that a sweep will forget the keys of those that are purged.
func (c *checker) checkAbsentNodes() {
	cluster, absent := c.Cluster(), 0
	if !cluster.IsIndexed() {
		return // The migration sees to both.
	}
	for node := range state.All[*structs.Node](c.Reader) {
		if node.Absent() {
			absent++
		}
	}
	if absent > limits.AbsentNodes.Max && !cluster.LostNodes {
		c.breach("%d nodes are absent, and nothing is purging the excess", absent)
	}
	if cluster.NextKeySweep != 0 || cluster.SweptKey != "" {
		return
	}
	for row := range state.All[*structs.KeyedArtifact](c.Reader) {
		if held := row.Artifact.Held; row.OrphanedAt != 0 || c.Node(c.Holder(held.Node, held.Allocation)) == nil {
			c.breach("the key %.200q of namespace %s has lost its node, and no sweep is to come", row.Artifact.Key, row.Namespace)
		}
	}
}
