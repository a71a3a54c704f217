package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/scheduler/sim/oracle"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// countPass counts the writes of a pass, and the notable rows of its plan.
func (s *simulation) countPass(pass oracle.Pass) {
	for i, write := range pass.Writes {
		if pass.Outcomes[i].Err != nil {
			s.coverage["refused"]++
			if _, rest, found := strings.Cut(pass.Outcomes[i].Err.Message, "exceeds the limit "); found {
				s.coverage["beyond "+strings.Fields(rest)[0]]++
			}
			continue
		}
		s.coverage[eventName(write.Event)]++
		switch e := write.Event.(type) {
		case msg.RetryEvent:
			s.countIf("Retry from the archive", e.Archived)
		case msg.SubmitEvent:
			s.countIf("Submit memoized", e.Copy != nil)
		}
	}
	if pass.Plan == nil {
		return
	}
	s.coverage["plans"]++
	for _, row := range pass.Plan.Puts {
		switch r := row.(type) {
		case *structs.Node:
			s.countIf("node kept", r.Reservation != nil && r.Reservation.Lapses == 0)
			s.countIf("node kept after a lapse", r.Reservation != nil && r.Reservation.Lapses > 0)
			if r.Move != nil {
				s.coverage["move "+string(r.Move.Stage)]++
			}
		case *structs.KeyedArtifact:
			s.countIf("key orphaned", r.OrphanedAt != 0)
		case *structs.Cleanup:
			s.countIf("clean-up held back", r.HeldBack())
		case *structs.Step:
			s.countIf("cache hit", r.Cache != nil && r.Cache.Hit)
			s.countIf("out of starts", strings.Contains(r.Message, "failed-starts"))
			s.countIf("attempt interrupted", r.Interrupted && strings.HasSuffix(r.Path, ")"))
			s.countIf("daemon serving", r.Serving)
			s.countIf("daemon started by a retry", r.Reset != nil && len(r.Daemons) > 0)
		case *structs.Cache:
			s.countIf("cache entry evicted", r.Evictions > 0)
		case *structs.Global:
			s.countIf("global output replaced", r.Replaced)
		case *structs.Waiter:
			s.countIf("waiting beside a daemon", strings.Contains(r.Queue.Name, `"near"`))
			s.countIf("waiting for a port", strings.Contains(r.Queue.Name, `"listens"`))
			s.countIf("waiting for admission", r.Queue.Kind == structs.QueueAdmission)
			s.countIf("waiting for an upgraded node", r.Queue.Kind.ForNode() && r.Queue.Demand().Needs&structs.Features != 0)
		case *structs.Allocation:
			s.countTask(r)
			if !r.Stop {
				s.checkAddresses(r)
			}
			s.countIf("placed again", r.FailedStarts != nil)
			s.countIf("retry steered", s.world.View().Step(r.Workflow, r.Step).FailedOn() != nil)
			s.countIf("task with an image", r.Needs.Has(structs.AnyImage))
		case *structs.Cluster:
			s.countIf("tasks left to unpin", r.Unpinning)
		case *structs.Cron:
			s.countCron(r)
		}
	}
}

func (s *simulation) countIf(what string, happened bool) {
	if happened {
		s.coverage[what]++
	}
}

func (s *simulation) countTask(a *structs.Allocation) {
	s.countIf("task borrowed", strings.Contains(s.world.View().Step(a.Workflow, a.Step).Template, "/")) // It has a stored template's prefix.
	s.countIf("task of a workflowTemplateRef", s.world.View().Spec(a.Workflow).Labels[structs.LabelTemplate] != "")
	s.countIf("task with a claim", slices.ContainsFunc(a.Task.Volumes, func(v structs.Volume) bool { return v.Claim != "" }))
	s.countIf("task with a shared text", len(a.Cuts) > 0)
	s.countIf("task with a Secret", len(a.Task.Secrets) > 0)
	s.countIf("task with artifacts", len(a.Task.Artifacts) > 0)
	s.countIf("task of several containers", a.Task.Set)
	s.countIf("task that is a request", a.Task.Request != nil)
}

func (s *simulation) countCron(c *structs.Cron) {
	s.countIf("instant forbidden", strings.Contains(c.Problem, "Forbid"))
	s.countIf("instant missed", strings.Contains(c.Problem, "missed"))
	for _, id := range c.Active {
		if w := s.world.View().Workflow(id); w != nil {
			s.countIf("instant fired", w.CreatedAt == s.world.Now)
			s.countIf("instant caught up", w.CreatedAt == s.world.Now && w.CreatedAt.Sub(c.Last) > 30*time.Second)
		}
	}
}
