// Package cron starts the workflows of CronWorkflows on time, and keeps their histories within bounds.
// Start with Runner.Run. An instant is a time that a CronWorkflow's schedule names.
package cron

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// defaultDeadline is how late an instant still fires without startingDeadlineSeconds. It covers a change of leader.
	defaultDeadline = 30 * time.Second
	// historyBatch is how many of a CronWorkflow's successes, and of its failures, one plan archives or deletes.
	historyBatch = 256
	// These are Argo's defaults for the two history limits.
	keptSuccesses, keptFailures = 3, 1
	// atOnce is due by any clock, even that of a new leader which is behind.
	atOnce structs.Time = 1
)

// Workflows is what a Runner needs of the step machine.
type Workflows interface {
	Submit(msg.SubmitEvent) msg.Outcome
	Terminate(structs.WorkflowID)
	// Archive moves a finished workflow to the archive.
	Archive(structs.WorkflowID) bool
	Delete(structs.WorkflowID)
	// Contain runs work. If that panics, nothing is changed, and it returns a message for users.
	Contain(subject string, work func()) (problem string)
}

// Runner acts on the CronWorkflows during one pass.
type Runner struct {
	*planning.Context
	Workflows Workflows
}

// Run counts the workflows that have ended, and starts those that are due. The plan that starts a workflow
// also moves its CronWorkflow past the instant, so each instant fires once whatever becomes of the leader.
func (r Runner) Run() {
	if !r.Due(r.Cluster.NextCron) {
		return
	}
	r.Cluster.NextCron = 0
	var waiting []*structs.Cron
	for row := range state.All[*structs.Cron](r.Draft.Reader) {
		if r.Due(row.Next) || row.Trimming || row.Deleted || slices.ContainsFunc(row.Active, r.hasEnded) {
			waiting = append(waiting, row)
		} else {
			r.Cluster.NextCron = structs.Earliest(r.Cluster.NextCron, row.Next)
		}
	}
	// The longest overdue go first. In the order of their names, the last might never have their turn.
	slices.SortStableFunc(waiting, func(a, b *structs.Cron) int { return cmp.Compare(a.Next, b.Next) })
	for _, row := range waiting {
		if problem := r.contain(row, func() { r.runOne(row) }); problem != "" {
			r.skip(*row, problem)
		}
		if r.Spent() {
			r.Cluster.NextCron = atOnce
			return
		}
	}
}

func (r Runner) contain(row *structs.Cron, work func()) (problem string) {
	return r.Workflows.Contain("the CronWorkflow "+row.Namespace+"/"+row.Name, work)
}

// skip moves a CronWorkflow that has caused a panic on to its next instant. If even that fails, it rests until it is applied again.
func (r Runner) skip(row structs.Cron, problem string) {
	row.Problem, row.Next, row.Trimming = problem, 0, false
	r.Draft.Put(&row)
	r.contain(&row, func() {
		c := r.loadRow(&row)
		c.Next = c.instantAfter(r.Now)
		c.save()
	})
}

// rewindSlack is how far the clock may go back with a CronWorkflow only waiting for it to catch up.
const rewindSlack = time.Minute

// Rewind has a CronWorkflow go on from the present time, if the clock has been set back far.
func (r Runner) Rewind(row *structs.Cron) {
	if row.Next <= r.Now.Add(rewindSlack) {
		return
	}
	if c := r.loadRow(row); c.instantAfter(r.Now.Add(rewindSlack)) < c.Next {
		c.Next, c.Last = c.instantAfter(r.Now), min(c.Last, r.Now)
		c.save()
	}
}

func (r Runner) loadRow(row *structs.Cron) *cronWorkflow {
	return r.load(r.Draft.Object(spec.KindCronWorkflow, row.Namespace, row.Name))
}

func (r Runner) runOne(row *structs.Cron) {
	if row.Deleted {
		r.Draft.Delete(row)
		r.deleteHistory(*row)
		return
	}
	c := r.loadRow(row)
	c.countEnded()
	c.trimHistory()
	c.checkStop()
	if r.Due(c.Next) {
		c.fireLatest()
	}
	c.save()
}

// Update must be called before a new or changed CronWorkflow is stored.
// An instant that is due stays due, unless the new schedule does not have it.
func (r Runner) Update(object *structs.Object) {
	c := r.load(object)
	c.Dropped, c.LastDropped = 0, 0
	if c.Stopped && !reflect.DeepEqual(c.spec.StopStrategy, SpecOf(r.Draft.Object(object.Kind, object.Namespace, object.Name)).StopStrategy) {
		c.Stopped = false
		c.checkStop()
	}
	if c.Next == 0 || c.Next > r.Now || c.instantAfter(c.Next-1) != c.Next {
		c.Next = c.instantAfter(max(r.Now, min(c.Last, r.Now.Add(rewindSlack))))
	}
	c.trimHistory()
	c.save()
}

// Remove deletes a CronWorkflow's row, and its workflows outside the archive.
func (r Runner) Remove(object *structs.Object) {
	row := r.Draft.Cron(object.Namespace, object.Name)
	r.Draft.Delete(row)
	r.deleteWorkflows(row.Active)
	// The rest of the history waits under another name, so that a new CronWorkflow can have this one.
	r.deleteHistory(structs.Cron{Namespace: row.Namespace, Name: row.Name + "/" + object.UID, Successes: row.Successes, Failures: row.Failures, Deleted: true})
}

// NoteEnd must be called when a workflow finishes. If a CronWorkflow started it, the next Run counts it.
func (r Runner) NoteEnd(id structs.WorkflowID) {
	if stored := r.Draft.Spec(id); stored != nil && stored.Labels[structs.LabelCron] != "" {
		r.Cluster.NextCron = atOnce
	}
}

// deleteHistory deletes a batch of a deleted CronWorkflow's finished workflows, and leaves a row for the rest.
func (r Runner) deleteHistory(rest structs.Cron) {
	for _, history := range []*[]structs.WorkflowID{&rest.Successes, &rest.Failures} {
		n := min(len(*history), historyBatch)
		r.deleteWorkflows((*history)[:n])
		*history = (*history)[n:]
	}
	if len(rest.Successes)+len(rest.Failures) > 0 {
		r.Draft.Put(&rest)
		r.Cluster.NextCron = atOnce
	}
}

func (r Runner) deleteWorkflows(ids []structs.WorkflowID) {
	for _, id := range ids {
		if r.isListed(id) {
			r.Workflows.Delete(id)
		}
	}
}

// isListed reports whether a workflow has been neither deleted nor archived.
func (r Runner) isListed(id structs.WorkflowID) bool {
	w := r.Draft.Workflow(id)
	return w != nil && !w.Deleting && !w.Archived
}

func (r Runner) hasEnded(id structs.WorkflowID) bool {
	w := r.Draft.Workflow(id)
	return w == nil || w.Phase.Finished()
}

func SpecOf(object *structs.Object) (source spec.CronWorkflowSpec) {
	_ = json.Unmarshal(object.JSON, &source) // It was written from such a spec.
	return source
}

// cronWorkflow is one CronWorkflow, with a copy of its row that save stores.
type cronWorkflow struct {
	Runner
	structs.Cron
	object *structs.Object
	spec   spec.CronWorkflowSpec
}

func (r Runner) load(object *structs.Object) *cronWorkflow {
	row := cmp.Or(r.Draft.Cron(object.Namespace, object.Name), &structs.Cron{Namespace: object.Namespace, Name: object.Name})
	return &cronWorkflow{Runner: r, Cron: *row, object: object, spec: SpecOf(object)}
}

func (c *cronWorkflow) save() {
	if !reflect.DeepEqual(c.Draft.Cron(c.Namespace, c.Name), &c.Cron) {
		c.Draft.Put(new(c.Cron))
	}
	c.Cluster.NextCron = structs.Earliest(c.Cluster.NextCron, c.Next)
	if c.Trimming {
		c.Cluster.NextCron = atOnce
	}
}

// countEnded moves the workflows that have finished from Active to the history. Deleted ones do not count.
func (c *cronWorkflow) countEnded() {
	var active []structs.WorkflowID
	for _, id := range c.Active {
		switch w := c.Draft.Workflow(id); {
		case w == nil || (w.Deleting && w.Phase.Finished()):
			continue
		case !w.Phase.Finished():
			active = append(active, id)
		case w.Phase == structs.PhaseSucceeded:
			c.Succeeded, c.Successes = c.Succeeded+1, append(slices.Clip(c.Successes), id)
		default:
			c.Failed, c.Failures = c.Failed+1, append(slices.Clip(c.Failures), id)
		}
	}
	c.Active = active
}

// trimHistory moves the workflows beyond the history limits to the archive. One that is being retried is left alone.
func (c *cronWorkflow) trimHistory() {
	c.Trimming = false
	trim := func(history []structs.WorkflowID, limit *int32, defaultLimit int32) []structs.WorkflowID {
		// Forgetting the workflows that retention has taken keeps the row small under any limit.
		for len(history) > 0 && !c.isListed(history[0]) {
			history = history[1:]
		}
		extra := max(0, len(history)-int(*cmp.Or(limit, &defaultLimit)))
		if extra > historyBatch {
			extra, c.Trimming = historyBatch, true
		}
		for _, id := range history[:extra] {
			if c.isListed(id) && c.hasEnded(id) {
				c.Workflows.Archive(id)
			}
		}
		return history[extra:]
	}
	c.Successes = trim(c.Successes, c.spec.SuccessfulJobsHistoryLimit, keptSuccesses)
	c.Failures = trim(c.Failures, c.spec.FailedJobsHistoryLimit, keptFailures)
}
