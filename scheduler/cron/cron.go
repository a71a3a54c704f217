package cron

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// onTime is how late an instant still fires without startingDeadlineSeconds. It covers a change of leader.
	onTime = 30 * time.Second
	// historyBatch is how many of a CronWorkflow's successes, and of its failures, one plan archives or deletes.
	historyBatch = 256
	// Argo's defaults for the two history limits.
	keptSuccesses, keptFailures = 3, 1
	// atOnce is due on any clock, also that of a next leader which is behind.
	atOnce structs.Time = 1
)

// Workflows is what a Runner needs of the step machine.
type Workflows interface {
	Submit(msg.SubmitEvent) msg.Outcome
	Terminate(structs.WorkflowID)
	// Retire moves a finished workflow to the archive.
	Retire(structs.WorkflowID) bool
	Delete(structs.WorkflowID)
}

// Runner acts on the CronWorkflows during one pass.
type Runner struct {
	*planning.Context
	Workflows Workflows
}

// cron is a CronWorkflow that is being changed.
type cron struct {
	Runner
	structs.Cron
	object *structs.Object
	spec   spec.CronWorkflowSpec
}

func (p Runner) openCron(object *structs.Object) *cron {
	c := &cron{Runner: p, object: object, Cron: structs.Cron{Namespace: object.Namespace, Name: object.Name}}
	if row := p.Draft.Cron(object.Namespace, object.Name); row != nil {
		c.Cron = *row
	}
	_ = json.Unmarshal(object.JSON, &c.spec) // It was written from such a spec.
	return c
}

func (c *cron) save() {
	if old := c.Draft.Cron(c.Namespace, c.Name); old == nil || !reflect.DeepEqual(*old, c.Cron) {
		c.Draft.Put(new(c.Cron))
	}
	c.Cluster.NextCron = structs.Earliest(c.Cluster.NextCron, c.Next)
	if c.Trimming {
		c.Cluster.NextCron = atOnce
	}
}

// after is the first instant after t, or zero if there is none.
func (c *cron) after(t structs.Time) structs.Time {
	if c.Stopped || c.spec.Suspended() {
		return 0
	}
	var first structs.Time
	for _, schedule := range c.spec.AllSchedules() {
		next, err := c.nextOf(schedule, t.Std())
		// An instant centuries away does not fit a Time.
		if err == nil && structs.TimeOf(next).Std().Equal(next) {
			first = structs.Earliest(first, structs.TimeOf(next))
		}
	}
	return first
}

// nextOf counts an interval from the CronWorkflow's creation. Counted from t, its instants would move with
// every edit, late plan and instant of another schedule.
func (c *cron) nextOf(schedule string, t time.Time) (time.Time, error) {
	alone := spec.CronWorkflowSpec{Schedule: schedule, Timezone: c.spec.Timezone}
	if !strings.Contains(schedule, "@every") {
		return alone.Next(t)
	}
	origin := c.object.CreatedAt.Std().Truncate(time.Second)
	first, err := alone.Next(origin)
	if err != nil || first.After(t) {
		return first, err
	}
	interval := first.Sub(origin)
	return first.Add(t.Sub(origin).Truncate(interval)), nil
}

// Update takes a new spec. An instant that is due stays due, unless the schedule has changed.
func (p Runner) Update(object *structs.Object) {
	c := p.openCron(object)
	c.Dropped, c.LastDropped = 0, 0
	if c.Stopped && !reflect.DeepEqual(c.spec.StopStrategy, p.openCron(p.Draft.Object(object.Kind, object.Namespace, object.Name)).spec.StopStrategy) {
		c.Stopped = false
		c.checkStop()
	}
	if c.Next == 0 || c.Next > p.Now || c.after(c.Next-1) != c.Next {
		c.Next = c.after(max(p.Now, c.Last))
	}
	c.trim()
	c.save()
}

func (p Runner) Remove(object *structs.Object) {
	row := p.Draft.Cron(object.Namespace, object.Name)
	p.Draft.Delete(row)
	p.hideAll(row.Active)
	// Another name keeps the rest out of the way of a new CronWorkflow.
	p.dropHistory(structs.Cron{Namespace: row.Namespace, Name: row.Name + "/" + object.UID, Successes: row.Successes, Failures: row.Failures, Deleted: true})
}

// dropHistory deletes a batch of a deleted CronWorkflow's finished workflows, and leaves a row for the rest.
func (p Runner) dropHistory(rest structs.Cron) {
	for _, history := range []*[]structs.WorkflowID{&rest.Successes, &rest.Failures} {
		n := min(len(*history), historyBatch)
		p.hideAll((*history)[:n])
		*history = (*history)[n:]
	}
	if len(rest.Successes)+len(rest.Failures) > 0 {
		p.Draft.Put(&rest)
		p.Cluster.NextCron = atOnce
	}
}

func (p Runner) hideAll(ids []structs.WorkflowID) {
	for _, id := range ids {
		if p.isListed(id) {
			p.Workflows.Delete(id)
		}
	}
}

// isListed reports whether a workflow has been neither deleted nor archived.
func (p Runner) isListed(id structs.WorkflowID) bool {
	w := p.Draft.Workflow(id)
	return w != nil && !w.Deleting && !w.Archived
}

// NoteEnd has the CronWorkflows looked at if a workflow that has just finished is one of theirs.
func (p Runner) NoteEnd(w *structs.Workflow) {
	if stored := p.Draft.Spec(w.ID); stored != nil && stored.Labels[structs.LabelCron] != "" {
		p.Cluster.NextCron = atOnce
	}
}

// Run counts the workflows that have ended, and starts those that are due. An instant is passed
// in the same plan that starts its workflow, so it fires once whatever becomes of the leader.
func (p Runner) Run() {
	if !p.Due(p.Cluster.NextCron) {
		return
	}
	p.Cluster.NextCron = 0
	var waiting []*structs.Cron
	for row := range state.All[*structs.Cron](p.Draft.Reader) {
		if p.Due(row.Next) || row.Trimming || row.Deleted || slices.ContainsFunc(row.Active, p.hasEnded) {
			waiting = append(waiting, row)
		} else {
			p.Cluster.NextCron = structs.Earliest(p.Cluster.NextCron, row.Next)
		}
	}
	// The longest overdue go first. In the order of their names, the last might never have their turn.
	slices.SortStableFunc(waiting, func(a, b *structs.Cron) int { return cmp.Compare(a.Next, b.Next) })
	for _, row := range waiting {
		p.tendCron(row)
		if p.Spent() {
			p.Cluster.NextCron = atOnce
			return
		}
	}
}

func (p Runner) tendCron(row *structs.Cron) {
	if row.Deleted {
		p.Draft.Delete(row)
		p.dropHistory(*row)
		return
	}
	c := p.openCron(p.Draft.Object(spec.KindCronWorkflow, row.Namespace, row.Name))
	c.count()
	if p.Due(c.Next) {
		c.tick()
	}
	c.save()
}

func (p Runner) hasEnded(id structs.WorkflowID) bool {
	w := p.Draft.Workflow(id)
	return w == nil || w.Phase.Finished()
}

func (c *cron) count() {
	var active []structs.WorkflowID
	for _, id := range c.Active {
		switch w := c.Draft.Workflow(id); {
		case w == nil:
		case !w.Phase.Finished():
			active = append(active, id)
		case w.Deleting:
		case w.Phase == structs.PhaseSucceeded:
			c.Succeeded, c.Successes = c.Succeeded+1, append(slices.Clone(c.Successes), id)
		default:
			c.Failed, c.Failures = c.Failed+1, append(slices.Clone(c.Failures), id)
		}
	}
	c.Active = active
	c.trim()
	c.checkStop()
}

func (c *cron) checkStop() {
	if stop := c.spec.StopStrategy; stop != nil && !c.Stopped {
		stopped, err := c.Lang.Condition(c.variables()+stop.Expression, nil)
		c.Stopped = stopped
		if err != nil {
			c.Problem = planning.Clip("stopStrategy: " + err.Error())
		} else if stopped {
			c.Next = 0
		}
	}
}

// trim moves the workflows beyond the history limits to the archive. One that is being retried is left alone.
func (c *cron) trim() {
	c.Trimming = false
	keep := func(history []structs.WorkflowID, limit *int32, usual int32) []structs.WorkflowID {
		// Forgetting those that retention has taken keeps the row small under any limit.
		for len(history) > 0 && !c.isListed(history[0]) {
			history = history[1:]
		}
		extra := max(0, len(history)-int(*cmp.Or(limit, &usual)))
		if extra > historyBatch {
			extra, c.Trimming = historyBatch, true
		}
		for _, id := range history[:extra] {
			if c.isListed(id) && c.hasEnded(id) {
				c.Workflows.Retire(id)
			}
		}
		return history[extra:]
	}
	c.Successes = keep(c.Successes, c.spec.SuccessfulJobsHistoryLimit, keptSuccesses)
	c.Failures = keep(c.Failures, c.spec.FailedJobsHistoryLimit, keptFailures)
}

// tick fires the latest instant that has come, if that is not too long ago. Earlier ones are dropped.
func (c *cron) tick() {
	instant := c.latest()
	c.Next = c.after(c.Now)
	allowed := onTime
	if seconds := c.spec.StartingDeadlineSeconds; seconds != nil {
		allowed = max(allowed, eval.Seconds(*seconds))
	}
	err := fmt.Errorf("it was missed by %s; startingDeadlineSeconds allows catching up", c.Now.Sub(instant).Round(time.Second))
	if c.Now.Sub(instant) <= allowed {
		err = c.fire(instant)
	}
	c.Problem = ""
	if err != nil {
		c.Problem = planning.Clip(fmt.Sprintf("nothing was started for %s: %v", instant.Std().Format(time.RFC3339), err))
	}
}

// latest looks back over ever longer spans, so that a long outage does not cost a step for each instant in it.
func (c *cron) latest() structs.Time {
	instant := c.Next
	for span := structs.Time(time.Second); c.Now-span > c.Next; span *= 2 {
		if found := c.after(c.Now - span); found != 0 && found <= c.Now {
			instant = found
			break
		}
	}
	for next := c.after(instant); next != 0 && next <= c.Now; next = c.after(instant) {
		instant = next
	}
	return instant
}

func (c *cron) fire(instant structs.Time) error {
	switch holds, err := c.when(); {
	case err != nil:
		return fmt.Errorf("when: %w", err)
	case !holds:
		return errors.New("its when is false")
	case len(c.Active) > 0 && c.spec.ConcurrencyPolicy == spec.ConcurrencyForbid:
		return errors.New("an earlier workflow still runs, and the concurrencyPolicy is Forbid")
	}
	if err := limits.CronRunning.Check("the number of its unfinished workflows", len(c.Active)+1); err != nil {
		c.Dropped, c.LastDropped = c.Dropped+1, instant
		return err
	}
	event, err := library.Library{State: c.Draft.Reader, Namespace: c.Namespace}.Submission(c.metadata(instant), &c.spec.WorkflowSpec)
	if err != nil {
		return err
	}
	for _, id := range c.Active {
		if c.spec.ConcurrencyPolicy == spec.ConcurrencyReplace {
			c.Workflows.Terminate(id)
		}
	}
	outcome := c.Workflows.Submit(event)
	if outcome.Err != nil {
		return outcome.Err
	}
	c.Last, c.Active = instant, append(slices.Clone(c.Active), outcome.Workflow.ID)
	return nil
}

func (c *cron) metadata(instant structs.Time) spec.ObjectMeta {
	m := library.CronMetadata(c.Name, &c.spec, instant.Std().Format(time.RFC3339))
	m.Name = fmt.Sprintf("%s-%d", c.Name, instant.Std().Unix())
	return m
}
