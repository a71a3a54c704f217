package invariant

import (
	"maps"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkAdmissions checks that exactly the running workflows are counted, and that no workflow waits while there is room for it.
// A count may be above its limit, since lowering a limit ends no workflow.
func (c *checker) checkAdmissions() {
	admitted, counted := map[string]int{}, map[string]int{}
	for header := range state.All[*structs.Workflow](c.Reader) {
		if header.Admitted {
			admitted[header.Namespace]++
			admitted[structs.AllNamespaces]++
		}
		top := c.Step(header.ID, structs.TopSeq)
		switch {
		case header.Admitted && header.Phase.Finished():
			c.breach("workflow %s has finished, but still counts against the cluster's parallelism", header.Name)
		case !header.Admitted && (header.Locks > 0 || (top != nil && top.Stage == structs.StageOpen)):
			c.breach("workflow %s is under way without having been admitted", header.Name)
		}
	}
	for row := range state.All[*structs.Occupancy](c.Reader) {
		counted[row.Namespace] = row.Workflows
	}
	if !maps.Equal(admitted, counted) {
		c.breach("the admitted workflows are counted as %v, but are %v", counted, admitted)
	}
	if waiter := c.NextAdmission(); waiter != nil && !c.Cluster().Admitting {
		c.breach("workflow %d waits for admission although it has room", waiter.Workflow)
	}
}
