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

// defaultStartingDeadline is how late a scheduled time may fire if startingDeadlineSeconds does not allow more.
const defaultStartingDeadline = 30 * time.Second

// cron is the model of a CronWorkflow, from its creation to its deletion. An instant is a time at which one of its schedules is due.
type cron struct {
	namespace, name string
	*spec.CronWorkflowSpec
	created structs.Time
	// suspended follows both edits and `weir cron suspend`, whichever came last. The spec has only what the file says.
	suspended bool
	// next is the first instant that has been neither fired nor dropped, or zero. last is the latest that was fired.
	next, last structs.Time
	// passed is the latest instant that came in time, whether or not it started a workflow.
	passed    structs.Time
	workflows []structs.WorkflowID
}

func (o *Oracle) cron(namespace, name string) *cron {
	for _, c := range o.crons {
		if c.namespace == namespace && c.name == name {
			return c
		}
	}
	return nil
}

// instantsAround returns the latest instant up to t, or zero, and the first instant after t.
func (c *cron) instantsAround(t structs.Time) (latest, next structs.Time) {
	for _, schedule := range c.Schedules {
		interval, origin := generate.Intervals[schedule], structs.Time(0)
		if interval.FromCreation {
			origin = c.created - c.created%structs.Time(time.Second)
		}
		period := structs.Time(interval.Period)
		passed := origin + max(t-origin, 0)/period*period
		next = structs.Earliest(next, passed+period)
		if passed > origin {
			latest = max(latest, passed)
		}
	}
	return latest, next
}

func (o *Oracle) onCronApplied(object *structs.Object) {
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
	c.reschedule(o.Now)
}

func (o *Oracle) onCronSuspended(e msg.SuspendCronEvent) {
	if c := o.cron(e.Namespace, e.Name); c.suspended != e.Suspend {
		c.suspended = e.Suspend
		c.reschedule(o.Now)
	}
}

// reschedule sets the next instant after an edit. An instant that is already due stays due only if the new schedules have it too.
func (c *cron) reschedule(now structs.Time) {
	if kept, _ := c.instantsAround(c.next); c.suspended {
		c.next = 0
	} else if c.next == 0 || c.next > now || kept != c.next {
		_, c.next = c.instantsAround(max(now, c.last))
	}
}

// managedWorkflows returns the workflows that a CronWorkflow still manages: those that are not deleted, archived or manually retried.
func (o *Oracle) managedWorkflows(c *cron) (headers []*structs.Workflow) {
	for _, id := range c.workflows {
		if header := o.After.Workflow(id); header != nil && header.Retries == 0 && !header.Deleting && !header.Archived {
			headers = append(headers, header)
		}
	}
	return headers
}

func (o *Oracle) onCronDeleted(c *cron) {
	for _, header := range o.managedWorkflows(c) {
		o.breach("%s outlives its CronWorkflow", header.Name)
	}
	o.crons = slices.DeleteFunc(o.crons, func(other *cron) bool { return other == c })
}

// checkCrons requires that the new workflows which no user submitted are exactly those that the schedules ask for.
func (o *Oracle) checkCrons() {
	var unexplained []structs.WorkflowID
	for id := o.before.Cluster().LastWorkflow + 1; id <= o.After.Cluster().LastWorkflow; id++ {
		if _, submitted := o.sources[id]; !submitted {
			unexplained = append(unexplained, id)
		}
	}
	o.fired = len(unexplained) > 0
	for _, c := range o.crons {
		if o.paused {
			break
		}
		if c.next != 0 && c.next <= o.Now {
			unexplained = o.checkInstant(c, unexplained)
		}
		if c.next != 0 && (o.WakeAt == 0 || o.WakeAt > c.next) {
			o.breach("the leader sleeps through the instant %s of %s", c.next.Std(), c.name)
		}
		if !o.More {
			o.checkHistoryLimits(c)
		}
	}
	for _, id := range unexplained {
		o.breach("no user submitted this workflow, and no instant is due for it: %+v", o.After.Workflow(id))
	}
}

// checkInstant checks that the latest instant started a workflow if, and only if, it should
// have. It removes that workflow from unexplained, and returns the rest.
func (o *Oracle) checkInstant(c *cron, unexplained []structs.WorkflowID) []structs.WorkflowID {
	instant, next := c.instantsAround(o.Now)
	ref := structs.WorkflowRef{Namespace: c.namespace, Name: fmt.Sprintf("%s-%d", c.name, instant.Std().Unix())}
	row := o.After.Cron(c.namespace, c.name)
	i := slices.IndexFunc(unexplained, func(id structs.WorkflowID) bool {
		header := o.After.Workflow(id)
		if header == nil {
			return row.Last == instant // Within this one plan the workflow ran, ended and was dropped from a full archive.
		}
		return header.Namespace == ref.Namespace && header.Name == ref.Name
	})
	if i < 0 && o.More && row.Next == c.next {
		return unexplained // The plan was full, so the instant is left for the next pass.
	}
	c.next = next
	s, resolved := o.sourceOf(c.namespace, &c.WorkflowSpec)
	late := o.Now.Sub(instant) > max(defaultStartingDeadline, time.Duration(*cmp.Or(c.StartingDeadlineSeconds, new(int64)))*time.Second)
	again := instant <= c.passed // The clock has been set back.
	if !late {
		c.passed = max(c.passed, instant)
	}
	if i < 0 {
		if resolved && !late && !again && !o.mayForbid(c) && o.before.WorkflowByName(ref) == nil && o.After.WorkflowByName(ref) == nil {
			o.breach("%s was due, but not started: %s", ref.Name, row.Problem)
		}
		return unexplained
	}
	if late || !resolved || instant <= c.last {
		o.breach("%s was started %s after its instant, with its templates stored %t, and after one at %s", ref.Name, o.Now.Sub(instant), resolved, c.last.Std())
	}
	o.checkPolicy(c, ref.Name)
	o.sources[unexplained[i]] = s
	c.last, c.workflows = instant, append(c.workflows, unexplained[i])
	o.parkWorkflow(ref)
	return slices.Delete(unexplained, i, i+1)
}

// mayForbid reports whether the Forbid policy may have dropped the instant. It errs towards yes, since a
// workflow may end or be retried in the same plan, before the instant or after it.
func (o *Oracle) mayForbid(c *cron) bool {
	runs := func(header *structs.Workflow) bool { return header != nil && !header.Phase.Finished() }
	return c.ConcurrencyPolicy == spec.ConcurrencyForbid && slices.ContainsFunc(c.workflows, func(id structs.WorkflowID) bool {
		return runs(o.before.Workflow(id)) || runs(o.After.Workflow(id)) || o.retried[id]
	})
}

// checkPolicy checks the concurrency policy against the earlier workflows that still run when another starts, including deleted ones.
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
			o.expectHalt(header, structs.TopSeq, halt{stops: true, cause: started + " replaced it"})
		}
	}
}

func (o *Oracle) checkHistoryLimits(c *cron) {
	var successes, failures int32
	for _, header := range o.managedWorkflows(c) {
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
