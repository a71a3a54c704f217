package runner

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// count tallies the writes that took effect, and the plans.
func (t *trial) count(writes []msg.Write, outcomes []msg.Outcome, plan *structs.Plan) {
	for i, write := range writes {
		if outcomes[i].Err != nil {
			t.tally["refused"]++
			continue
		}
		t.tally[eventName(write.Event)]++
		if e, ok := write.Event.(msg.RetryEvent); ok && e.Archived {
			t.tally["Retry from the archive"]++
		} else if e, ok := write.Event.(msg.SubmitEvent); ok && e.Copy != nil {
			t.tally["Submit memoized"]++
		}
	}
	if plan == nil {
		return
	}
	t.tally["plans"]++
	for _, row := range plan.Puts {
		switch r := row.(type) {
		case *structs.Node:
			t.countIf("node kept", r.Kept != nil && r.Kept.Lapses == 0)
			t.countIf("node kept after a lapse", r.Kept != nil && r.Kept.Lapses > 0)
		case *structs.Step:
			t.countIf("cache hit", r.Cache != nil && r.Cache.Hit)
			t.countIf("daemon serving", r.Serving)
			t.countIf("daemon started by a retry", r.Reset != nil && len(r.Daemons) > 0)
		case *structs.Global:
			t.countIf("global output replaced", r.Replaced)
		case *structs.Waiter:
			t.countIf("waiting for admission", r.Queue.Kind == structs.QueueAdmission)
			t.countIf("waiting for an upgraded node", r.Queue.Kind.ForNode() && r.Queue.Demand().Needs&structs.Features != 0)
		case *structs.Allocation:
			t.countTask(r)
			t.countIf("task with an image", r.Needs.Has(structs.AnyImage))
		case *structs.Cron:
			t.countCron(r)
		}
	}
}

func (t *trial) countIf(what string, happened bool) {
	if happened {
		t.tally[what]++
	}
}

func (t *trial) countTask(a *structs.Allocation) {
	lender, _ := path.Split(t.world.View().Step(a.Workflow, a.Step).Template)
	t.countIf("task borrowed", lender != "")
	t.countIf("task of a workflowTemplateRef", t.world.View().Spec(a.Workflow).Labels[structs.LabelTemplate] != "")
	t.countIf("task with a claim", slices.ContainsFunc(a.Task.Volumes, func(v structs.Volume) bool { return v.Claim != "" }))
	t.countIf("task with artifacts", len(a.Task.Artifacts) > 0)
	t.countIf("task of several containers", a.Task.Set)
	t.countIf("task that is a request", a.Task.Request != nil)
}

func (t *trial) countCron(c *structs.Cron) {
	t.countIf("instant forbidden", strings.Contains(c.Problem, "Forbid"))
	t.countIf("instant missed", strings.Contains(c.Problem, "missed"))
	for _, id := range c.Active {
		if w := t.world.View().Workflow(id); w != nil {
			t.countIf("instant fired", w.CreatedAt == t.world.Now)
			t.countIf("instant caught up", w.CreatedAt == t.world.Now && w.CreatedAt.Sub(c.Last) > 30*time.Second)
		}
	}
}
