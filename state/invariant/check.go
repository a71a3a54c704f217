// Package invariant states what must be true of the replicated state after every plan. Tests run it after each one,
// and `weir operator check` runs it on a live cluster.
package invariant

import (
	"fmt"
	"maps"
	"math"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

type Report struct {
	Workflows int
	Steps     int
	// Breaches describes the first hundred violations.
	Breaches []string
}

type checker struct {
	state.Reader
	report Report
	// permits counts the holders' rows by workflow.
	permits map[structs.WorkflowID]int
}

// Check reads the whole state.
func Check(view *state.View) Report {
	c := &checker{Reader: view.Reader, permits: map[structs.WorkflowID]int{}}
	c.checkLocks()
	for header := range state.All[*structs.Workflow](c.Reader) {
		c.report.Workflows++
		c.checkChunks(header)
		c.checkWorkflow(header)
		c.checkValues(header)
	}
	c.checkHistory()
	c.checkCaches()
	c.checkQuotas()
	c.checkAdmissions()
	c.checkAllocations()
	c.checkTaskTexts()
	for node := range state.All[*structs.Node](c.Reader) {
		c.checkNode(node)
		c.checkMove(node)
	}
	c.checkRelocations()
	c.checkAbsentNodes()
	c.checkCensus(view)
	c.checkIdleRoom()
	c.checkOwners()
	return c.report
}

func (c *checker) breach(format string, args ...any) {
	const most = 100
	if len(c.report.Breaches) < most {
		c.report.Breaches = append(c.report.Breaches, fmt.Sprintf(format, args...))
	}
}

// checkOwners finds rows whose step, workflow or node is gone.
func (c *checker) checkOwners() {
	for w := range state.All[*structs.Waiter](c.Reader) {
		if s := c.Step(w.Workflow, w.Step); s == nil || s.ShownPhase().Finished() || !waitsIn(s, w) {
			c.breach("step %d of workflow %d has a place in a queue that it does not wait in", w.Step, w.Workflow)
		}
	}
	for t := range state.All[*structs.Timer](c.Reader) {
		if t.Node != "" {
			if node := c.Node(t.Node); node == nil || !node.Draining || node.DrainBy != t.At {
				c.breach("node %s has a timer for a drain that is not in force", t.Node)
			}
		} else if t.Request == "" && c.wakeAt(t.Workflow, t.Step) != t.At {
			c.breach("step %d of workflow %d has a timer that it did not set", t.Step, t.Workflow)
		}
		// A timer of format 1 has no Set, and one at the end of time cannot move.
		unmoved := t.Set != 0 && t.At != math.MaxInt64 && c.JumpedSince(t.Set) != 0
		if cluster := c.Cluster(); (t.Set > cluster.Now || unmoved) && cluster.Adjusting.Table == 0 {
			c.breach("a timer has not moved with the clock: %+v", *t)
		}
	}
	for cleanup := range state.All[*structs.Cleanup](c.Reader) {
		if c.Node(cleanup.Node) == nil {
			c.breach("clean-up %d is for the unknown node %s", cleanup.ID, cleanup.Node)
		}
	}
	for name := range state.All[*structs.Name](c.Reader) {
		if w := c.Workflow(name.Workflow); w == nil || w.Deleting || w.Archived || w.Name != name.Name {
			c.breach("the name %s/%s stands for no workflow", name.Namespace, name.Name)
		}
	}
	for name := range state.All[*structs.ArchivedName](c.Reader) {
		if w := c.Workflow(name.Workflow); w == nil || w.Deleting || !w.Archived {
			c.breach("the name %s/%s stands for no archived workflow", name.Namespace, name.Name)
		}
	}
	checkOwned(c, func(r *structs.Claim) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Disposal) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Chunk) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Listing) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Spec) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Step) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.LargeValue) structs.WorkflowID { return r.Workflow })
	checkOwned(c, func(r *structs.Global) structs.WorkflowID { return r.Workflow })
}

// wakeAt is the time that a step's timer should have, or for step zero that of the workflow's expiry.
func (c *checker) wakeAt(id structs.WorkflowID, seq structs.Seq) structs.Time {
	if header := c.Workflow(id); header != nil && seq == 0 {
		return header.ExpiresAt
	} else if s := c.Step(id, seq); s != nil {
		return s.WakeAt()
	}
	return 0
}

// checkChunks checks that a packed workflow's chunks are all there.
func (c *checker) checkChunks(header *structs.Workflow) {
	chunks, bytes := 0, 0
	for chunk := range state.Owned[*structs.Chunk](c.Reader, header.ID) {
		chunks, bytes = chunks+1, bytes+len(chunk.Data)
	}
	if chunks != header.Chunks || bytes != header.ChunkBytes {
		c.breach("workflow %s counts %d chunks of %d bytes, but has %d of %d", header.Name, header.Chunks, header.ChunkBytes, chunks, bytes)
	}
}

// checkOwned finds the rows of a table whose workflow is gone.
func checkOwned[R structs.Row](c *checker, owner func(R) structs.WorkflowID) {
	var last structs.WorkflowID
	for row := range state.All[R](c.Reader) {
		if id := owner(row); id != last && c.Workflow(id) == nil {
			c.breach("the table %s has rows of workflow %d, which is gone", row.Table(), id)
		}
		last = owner(row)
	}
}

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
