package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// onTime is how late an instant fires without startingDeadlineSeconds.
const onTime = 30 * time.Second

// cron is a CronWorkflow from its creation to its deletion, as the acknowledged writes and the clock have it.
type cron struct {
	namespace, name string
	*spec.CronWorkflowSpec
	created structs.Time
	// suspended is the last word of the operator or of an edit. The spec has only the file's.
	suspended bool
	// next is the first instant that has been neither fired nor dropped, or zero. last is the latest that was fired.
	next, last structs.Time
	workflows  []structs.WorkflowID
}

func (o *Oracle) cron(namespace, name string) *cron {
	for _, c := range o.crons {
		if c.namespace == namespace && c.name == name {
			return c
		}
	}
	return nil
}

// around returns the latest instant up to t, and the first one after it.
func (c *cron) around(t structs.Time) (latest, next structs.Time) {
	for _, schedule := range c.Schedules {
		rhythm, origin := generate.Rhythms[schedule], structs.Time(0)
		if rhythm.FromCreation {
			origin = c.created - c.created%structs.Time(time.Second)
		}
		period := structs.Time(rhythm.Period)
		passed := origin + max(t-origin, 0)/period*period
		next = structs.Earliest(next, passed+period)
		if passed > origin {
			latest = max(latest, passed)
		}
	}
	return latest, next
}

func (o *Oracle) cronApplied(object *structs.Object) {
	c := o.cron(object.Namespace, object.Name)
	if c == nil {
		c = &cron{namespace: object.Namespace, name: object.Name, created: o.Now, CronWorkflowSpec: &spec.CronWorkflowSpec{}}
		o.crons = append(o.crons, c)
	}
	next := specOf[spec.CronWorkflowSpec](object)
	if next.Suspended() != c.Suspended() || next.Suspend != nil && c.Suspend == nil {
		c.suspended = next.Suspended()
	}
	c.CronWorkflowSpec = next
	c.edited(o.Now)
}

func (o *Oracle) cronSuspended(e msg.SuspendCronEvent) {
	if c := o.cron(e.Namespace, e.Name); c.suspended != e.Suspend {
		c.suspended = e.Suspend
		c.edited(o.Now)
	}
}

// edited keeps an instant due only if the new schedules have it too.
func (c *cron) edited(now structs.Time) {
	if kept, _ := c.around(c.next); c.suspended {
		c.next = 0
	} else if c.next == 0 || c.next > now || kept != c.next {
		_, c.next = c.around(max(now, c.last))
	}
}

// firstRuns returns a CronWorkflow's workflows that are neither deleted nor archived. A retry takes one out of its hands.
func (o *Oracle) firstRuns(c *cron) (headers []*structs.Workflow) {
	for _, id := range c.workflows {
		if header := o.After.Workflow(id); header != nil && header.Retries == 0 && !header.Deleting && !header.Archived {
			headers = append(headers, header)
		}
	}
	return headers
}

func (o *Oracle) cronDeleted(c *cron) {
	for _, header := range o.firstRuns(c) {
		o.breach("%s outlives its CronWorkflow", header.Name)
	}
	o.crons = slices.DeleteFunc(o.crons, func(other *cron) bool { return other == c })
}

// checkCrons holds the workflows that no user submitted to be exactly those that the schedules ask for.
func (o *Oracle) checkCrons() {
	var unasked []structs.WorkflowID
	for id := o.before.Cluster().LastWorkflow + 1; id <= o.After.Cluster().LastWorkflow; id++ {
		if _, submitted := o.sources[id]; !submitted {
			unasked = append(unasked, id)
		}
	}
	o.fired = len(unasked) > 0
	for _, c := range o.crons {
		if o.paused {
			break
		}
		if c.next != 0 && c.next <= o.Now {
			unasked = o.checkInstant(c, unasked)
		}
		if c.next != 0 && (o.WakeAt == 0 || o.WakeAt > c.next) {
			o.breach("the leader sleeps through the instant %s of %s", c.next.Std(), c.name)
		}
		if !o.More {
			o.checkHistory(c)
		}
	}
	for _, id := range unasked {
		o.breach("no user submitted this workflow, and no instant is due for it: %+v", o.After.Workflow(id))
	}
}

// checkInstant judges what became of the latest instant, and returns the new workflows that it does not account for.
func (o *Oracle) checkInstant(c *cron, unasked []structs.WorkflowID) []structs.WorkflowID {
	instant, next := c.around(o.Now)
	ref := structs.WorkflowRef{Namespace: c.namespace, Name: fmt.Sprintf("%s-%d", c.name, instant.Std().Unix())}
	row := o.After.Cron(c.namespace, c.name)
	i := slices.IndexFunc(unasked, func(id structs.WorkflowID) bool {
		header := o.After.Workflow(id)
		if header == nil {
			return row.Last == instant // it ran, and a full archive dropped it, all in this plan
		}
		return header.Namespace == ref.Namespace && header.Name == ref.Name
	})
	if i < 0 && o.More && row.Next == c.next {
		return unasked // the plan was full
	}
	c.next = next
	s, whole := o.sourceOf(c.namespace, &c.WorkflowSpec)
	late := o.Now.Sub(instant) > max(onTime, time.Duration(*cmp.Or(c.StartingDeadlineSeconds, new(int64)))*time.Second)
	if i < 0 {
		if whole && !late && !o.mayForbid(c) && o.before.WorkflowByName(ref) == nil && o.After.WorkflowByName(ref) == nil {
			o.breach("%s was due, but not started: %s", ref.Name, row.Problem)
		}
		return unasked
	}
	if late || !whole || instant <= c.last {
		o.breach("%s was started %s after its instant, with its templates stored %t, and after one at %s", ref.Name, o.Now.Sub(instant), whole, c.last.Std())
	}
	o.checkPolicy(c, ref.Name)
	o.sources[unasked[i]], c.last, c.workflows = s, instant, append(c.workflows, unasked[i])
	o.parkWorkflow(ref)
	return slices.Delete(unasked, i, i+1)
}

// mayForbid errs towards yes, since a workflow may end or be retried in the same plan, before the instant or after it.
func (o *Oracle) mayForbid(c *cron) bool {
	runs := func(header *structs.Workflow) bool { return header != nil && !header.Phase.Finished() }
	return c.ConcurrencyPolicy == spec.ConcurrencyForbid && slices.ContainsFunc(c.workflows, func(id structs.WorkflowID) bool {
		return runs(o.before.Workflow(id)) || runs(o.After.Workflow(id)) || o.retried[id]
	})
}

// checkPolicy looks at the earlier workflows that still run when another starts, the deleted ones too.
func (o *Oracle) checkPolicy(c *cron, started string) {
	for _, id := range c.workflows {
		header := o.After.Workflow(id)
		if header == nil || header.Phase.Finished() || header.Retries > 0 {
			continue
		}
		switch c.ConcurrencyPolicy {
		case spec.ConcurrencyForbid:
			o.breach("%s was started under Forbid while %s is %s", started, header.Name, header.Phase)
		case spec.ConcurrencyReplace:
			if header.Shutdown != structs.ShutdownTerminate {
				o.breach("%s was started under Replace, but %s is not terminated", started, header.Name)
			}
			o.doom(header, structs.TopSeq, doom{stops: true, cause: started + " replaced it"})
		}
	}
}

func (o *Oracle) checkHistory(c *cron) {
	var successes, failures int32
	for _, header := range o.firstRuns(c) {
		if header.Phase == structs.PhaseSucceeded {
			successes++
		} else if header.Phase.Finished() {
			failures++
		}
	}
	if successes > *cmp.Or(c.SuccessfulJobsHistoryLimit, new(int32(3))) || failures > *cmp.Or(c.FailedJobsHistoryLimit, new(int32(1))) {
		o.breach("%s keeps %d successes and %d failures, which exceeds its history limits", c.name, successes, failures)
	}
}
