// Package invariant states what must be true of the replicated state after every plan. Tests run it after each one,
// and `weir operator check` runs it on a live cluster.
package invariant

import (
	"fmt"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Report is the outcome of a check.
type Report struct {
	Workflows int
	Steps     int
	// Breaches lists the first few.
	Breaches []string
}

type checker struct {
	state.Reader
	report Report
}

// Check reads the whole state.
func Check(view *state.View) Report {
	c := &checker{Reader: view.Reader}
	for header := range state.All[*structs.Workflow](c.Reader) {
		c.report.Workflows++
		c.checkWorkflow(header)
	}
	c.checkAllocations()
	c.checkOwners()
	return c.report
}

func (c *checker) breach(format string, args ...any) {
	const most = 100
	if len(c.report.Breaches) < most {
		c.report.Breaches = append(c.report.Breaches, fmt.Sprintf(format, args...))
	}
}

// checkAllocations holds each live allocation to its step, and each node to its capacity.
func (c *checker) checkAllocations() {
	live := map[structs.NodeID]int{}
	for a := range state.All[*structs.Allocation](c.Reader) {
		live[a.Node]++
		if s := c.Step(a.Workflow, a.Step); s == nil || s.Allocation != a.ID || s.Phase.Finished() {
			c.breach("allocation %s is live but is not the current one of an unfinished step", a.ID)
		}
		if a.ID > c.Cluster().LastAllocation {
			c.breach("allocation %s has an ID that may be given out again", a.ID)
		}
	}
	for node := range state.All[*structs.Node](c.Reader) {
		if node.Tasks != live[node.ID] {
			c.breach("node %s counts %d tasks but has %d", node.Name, node.Tasks, live[node.ID])
		}
		delete(live, node.ID)
	}
	if len(live) > 0 {
		c.breach("%d unknown nodes have allocations", len(live))
	}
}

// checkOwners finds rows that have outlived what they belong to.
func (c *checker) checkOwners() {
	for w := range state.All[*structs.Waiter](c.Reader) {
		if s := c.Step(w.Workflow, w.Step); s == nil || s.Phase.Finished() || s.Place == nil || *s.Place != *w {
			c.breach("step %d of workflow %d has a place in a queue that it does not wait in", w.Step, w.Workflow)
		}
	}
	for t := range state.All[*structs.Timer](c.Reader) {
		if t.Request != "" {
			continue
		}
		if s := c.Step(t.Workflow, t.Step); s == nil || s.WakeAt() != t.At {
			c.breach("step %d of workflow %d has a timer that it did not set", t.Step, t.Workflow)
		}
	}
	for name := range state.All[*structs.Name](c.Reader) {
		if w := c.Workflow(name.Workflow); w == nil || w.Deleting || w.Name != name.Name {
			c.breach("the name %s/%s stands for no workflow", name.Namespace, name.Name)
		}
	}
	checkOwned(c, func(r *structs.Listing) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Spec) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Step) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.LargeValue) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Global) structs.WorkflowID { return r.Workflow })
}

func checkOwned[R structs.Row](c *checker, owner func(R) structs.WorkflowID) {
	var last structs.WorkflowID
	for row := range state.All[R](c.Reader) {
		if id := owner(row); id != last && c.Workflow(id) == nil {
			c.breach("the table %s has rows of workflow %d, which is gone", row.Table(), id)
		}
		last = owner(row)
	}
}
