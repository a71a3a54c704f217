package task

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file keeps the report of a live task. Changes are announced after a delay, so that a short task costs a single report.
// All that the node says of a task is masked here. What the task itself gave, such as an output, stays exact.

const (
	// startDelay is how long a task runs before its start is reported apart from its end.
	startDelay = 25 * time.Millisecond
	// messageDelay is the least time between two reports of what a task waits for.
	messageDelay = 500 * time.Millisecond
	// A report has at most mostNotes notes, and one more to say if others were left out.
	mostNotes = 16
	// messageBytes bounds each note and message.
	messageBytes = 1 << 10
)

// Record returns the live task's report, with what a later supervisor would need to find its processes.
func (t *Task) Record() *ledger.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &ledger.Record{Report: t.report, Resume: t.resumption}
	for _, c := range t.containers {
		r.Containers = append(r.Containers, c.locator())
	}
	return r
}

// update changes the report, and announces it within the delay.
func (t *Task) update(delay time.Duration, change func(*structs.AllocationReport)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.report)
	due := time.Now().Add(delay)
	if !t.announceAt.IsZero() && t.announceAt.Before(due) {
		return
	}
	t.announceAt = due
	if t.announcer == nil {
		t.announcer = time.AfterFunc(delay, t.guarded(t.announce))
	} else {
		t.announcer.Reset(delay)
	}
}

func (t *Task) announce() {
	for _, c := range t.containers {
		c.learnHandle()
	}
	t.mu.Lock()
	t.announceAt = time.Time{}
	t.mu.Unlock()
	t.hooks.Changed()
}

// reportWait reports what a container is waiting for. An empty message says that the wait is over.
func (t *Task) reportWait(c *container, message string) {
	message = t.sanitize(message)
	t.mu.Lock()
	known := c.waitsFor == message
	t.mu.Unlock()
	if !known {
		t.update(messageDelay, func(*structs.AllocationReport) { t.setWait(c, message) })
	}
}

// setWait makes the task's message that of the first container that waits. The caller holds mu.
func (t *Task) setWait(c *container, message string) {
	c.waitsFor = message
	t.report.Message = ""
	for _, c := range t.containers {
		t.report.Message = cmp.Or(t.report.Message, c.waitsFor)
	}
}

// addNote tells the user of something in the task that is not honoured.
func (t *Task) addNote(note string) {
	note = t.sanitize(note)
	t.update(messageDelay, func(report *structs.AllocationReport) {
		if slices.Contains(report.Notes, note) || len(report.Notes) > mostNotes {
			return
		}
		if len(report.Notes) == mostNotes {
			note = "further notes are left out"
		}
		report.Notes = append(slices.Clip(report.Notes), note)
	})
}

// reportContainer reports that a container has started or ended.
func (t *Task) reportContainer(c *container) {
	state := c.state
	state.Detail = t.mask.Text(state.Detail)
	t.update(startDelay, func(report *structs.AllocationReport) {
		report.StartedAt = cmp.Or(report.StartedAt, state.StartedAt)
		t.setWait(c, "")
		if c.isOwn() {
			return
		}
		report.Containers = slices.Clone(report.Containers)
		if i := slices.IndexFunc(report.Containers, func(r structs.ContainerReport) bool { return r.Name == c.Name }); i >= 0 {
			report.Containers[i] = state
		} else {
			report.Containers = append(report.Containers, state)
		}
	})
}

// lastReport returns the report with the task's end. It takes the place of any announcement that is due.
func (t *Task) lastReport(end *structs.TaskEnd) structs.AllocationReport {
	end.At = now()
	end.Detail, end.Error = t.mask.Text(end.Detail), t.mask.Text(end.Error)
	for i := range end.Outputs {
		end.Outputs[i].Problem = t.mask.Text(end.Outputs[i].Problem)
	}
	if t.mayHaveFailed(end) {
		err := panics.Catch(func() (err error) {
			end.LogTail, err = logs.ReadEnd(t.runner.dir.Log(t.id))
			return err
		})
		t.warnIf(err, "cannot read the end of a log")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.announcer != nil {
		t.announcer.Stop()
	}
	last := t.report
	last.Message = ""
	last.End = end
	return last
}

// mayHaveFailed reports whether the end gives the servers a cause to fail the step. Only they know, since an output may have a default.
func (t *Task) mayHaveFailed(end *structs.TaskEnd) bool {
	return end.ExitCode == nil || *end.ExitCode != 0 || end.Error != "" || t.ctx.Err() != nil || t.spec.Daemon ||
		slices.ContainsFunc(end.Outputs, func(o structs.OutputValue) bool { return o.Problem != "" }) ||
		slices.ContainsFunc(end.Artifacts, func(a structs.SavedArtifact) bool { return a.Problem != "" || (a.Missing && !a.Optional) })
}

// secrets lists all the values of Secrets that the node was sent for the task.
func (t *Task) secrets() []string {
	secrets := slices.Clone(t.spec.Secrets)
	for _, input := range t.spec.Inputs {
		secrets = slices.AppendSeq(secrets, maps.Values(input.Credentials))
	}
	secrets = append(secrets, t.outputCredentials()...)
	for _, c := range t.containers {
		secrets = append(secrets, registry.Secrets(c.Task)...)
	}
	return secrets
}

// sanitize masks a text and then shortens it. In the other order, the cut could leave part of a secret unmasked.
func (t *Task) sanitize(text string) string { return limits.Shorten(t.mask.Text(text), messageBytes) }

// warnIf logs a failure of the node's that does not end the task.
func (t *Task) warnIf(err error, message string) {
	if err != nil {
		t.runner.logger.Warn(message, "allocation", t.id, "error", t.mask.Text(err.Error()))
	}
}
