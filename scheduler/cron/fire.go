package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// instantAfter returns the first instant after t, or zero if there is none.
func (c *cronWorkflow) instantAfter(t structs.Time) (first structs.Time) {
	if c.Stopped || c.spec.Suspended() {
		return 0
	}
	for _, schedule := range c.spec.AllSchedules() {
		next, err := c.nextOf(schedule, t.Std())
		// An instant centuries away does not fit a Time.
		if err == nil && structs.TimeOf(next).Std().Equal(next) {
			first = structs.Earliest(first, structs.TimeOf(next))
		}
	}
	return first
}

// nextOf returns one schedule's first instant after t. An @every interval counts from the CronWorkflow's creation.
// Counted from t, its instants would move with every edit, late plan and instant of another schedule.
func (c *cronWorkflow) nextOf(schedule string, t time.Time) (time.Time, error) {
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

// latestInstant returns the last instant that has come. It looks back over ever longer spans,
// so that a long outage does not cost a round for each instant in it.
func (c *cronWorkflow) latestInstant() structs.Time {
	instant := c.Next
	for span := structs.Time(time.Second); c.Now-span > c.Next; span *= 2 {
		if found := c.instantAfter(c.Now - span); found != 0 && found <= c.Now {
			instant = found
			break
		}
	}
	for next := c.instantAfter(instant); next != 0 && next <= c.Now; next = c.instantAfter(instant) {
		instant = next
	}
	return instant
}

// fireLatest fires the last instant that has come, and drops any earlier ones.
func (c *cronWorkflow) fireLatest() {
	instant := c.latestInstant()
	c.Next = c.instantAfter(c.Now)
	c.Problem = ""
	if err := c.fire(instant); err != nil {
		c.Problem = planning.Clip(fmt.Sprintf("nothing was started for %s: %v", instant.Std().Format(time.RFC3339), err))
	}
}

// fire submits the workflow of an instant, or returns why it does not.
func (c *cronWorkflow) fire(instant structs.Time) error {
	deadline := defaultDeadline
	if seconds := c.spec.StartingDeadlineSeconds; seconds != nil {
		deadline = max(deadline, eval.Seconds(*seconds))
	}
	if late := c.Now.Sub(instant); late > deadline {
		return fmt.Errorf("it was missed by %s; startingDeadlineSeconds allows catching up", late.Round(time.Second))
	}
	if slices.ContainsFunc(c.Passed, func(s structs.Series) bool { return s.First <= instant && instant <= s.Last }) {
		return errors.New("that time has come before, and the clock has since been set back")
	}
	c.notePassed(instant)
	// The name is checked too, since Passed is bounded and has no instants from before an upgrade.
	name := fmt.Sprintf("%s-%d", c.Name, instant.Std().Unix())
	for _, archived := range [...]bool{false, true} {
		if c.Draft.WorkflowByName(structs.WorkflowRef{Namespace: c.Namespace, Name: name, Archived: archived}) != nil {
			return fmt.Errorf("the workflow %s already exists", name)
		}
	}
	switch holds, err := c.whenHolds(); {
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
	metadata := library.CronMetadata(c.Name, &c.spec, instant.Std().Format(time.RFC3339))
	metadata.Name = name
	event, err := library.Library{State: c.Draft.Reader, Namespace: c.Namespace}.Submission(metadata, &c.spec.WorkflowSpec)
	if err != nil {
		return err
	}
	if c.spec.ConcurrencyPolicy == spec.ConcurrencyReplace {
		for _, id := range c.Active {
			c.Workflows.Terminate(id)
		}
	}
	outcome := c.Workflows.Submit(event)
	if outcome.Err != nil {
		return outcome.Err
	}
	c.Last = instant
	c.Active = append(slices.Clip(c.Active), outcome.Workflow.ID)
	return nil
}

// keptSeries bounds Cron.Passed. A series ends only where an instant was missed, or the schedule or the clock has changed.
const keptSeries = 16

func (c *cronWorkflow) notePassed(instant structs.Time) {
	series, earlier := structs.Series{First: instant, Last: instant}, c.Passed
	if n := len(earlier) - 1; n >= 0 && c.instantAfter(earlier[n].Last) == instant {
		series.First, earlier = earlier[n].First, earlier[:n]
	}
	c.Passed = append(slices.Clip(earlier[max(0, len(earlier)+1-keptSeries):]), series)
}

// prelude goes before each of a CronWorkflow's expressions. It converts the variables, which can only be strings, to the numbers,
// maps and time that users expect. The evaluator's errors quote the prelude too, so they are unwrapped before users see them.
const prelude = `let cronworkflow = {
	name: cronworkflow.name, namespace: cronworkflow.namespace,
	labels: fromJSON(cronworkflow.labels) ?? {}, annotations: fromJSON(cronworkflow.annotations) ?? {},
	succeeded: int(cronworkflow.succeeded), failed: int(cronworkflow.failed),
	lastScheduledTime: cronworkflow.last == "" ? nil : date(cronworkflow.last)}; `

func (c *cronWorkflow) variables() lang.Vars {
	last := ""
	if c.Last != 0 {
		last = c.Last.Std().Format(time.RFC3339)
	}
	return lang.Vars{
		"cronworkflow.name": c.Name, "cronworkflow.namespace": c.Namespace,
		"cronworkflow.labels": lang.Marshal(c.object.Labels), "cronworkflow.annotations": lang.Marshal(c.object.Annotations),
		"cronworkflow.succeeded": fmt.Sprint(c.Succeeded), "cronworkflow.failed": fmt.Sprint(c.Failed), "cronworkflow.last": last,
	}
}

// whenHolds evaluates the CronWorkflow's `when`. Both kinds of tag hold an expression here.
func (c *cronWorkflow) whenHolds() (bool, error) {
	var text strings.Builder
	for piece, isTag := range lang.Pieces(c.spec.When) {
		if isTag {
			expression := strings.TrimPrefix(piece[len("{{"):len(piece)-len("}}")], "=")
			value, err := c.Lang.Value(prelude+expression, c.variables())
			if err != nil {
				return false, fmt.Errorf("in %s: %w", piece, errors.Unwrap(err))
			}
			piece = value
		}
		text.WriteString(piece)
	}
	return lang.When(text.String())
}

// checkStop stops the CronWorkflow if its stopStrategy holds.
func (c *cronWorkflow) checkStop() {
	if c.spec.StopStrategy == nil || c.Stopped {
		return
	}
	expression := c.spec.StopStrategy.Expression
	if stop, err := c.Lang.Condition(prelude+expression, c.variables()); err != nil {
		c.Problem = planning.Clip(fmt.Sprintf("stopStrategy: failed to evaluate `%.200s`: %v", expression, errors.Unwrap(err)))
	} else if stop {
		c.Stopped, c.Next = true, 0
	}
}
