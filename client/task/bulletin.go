package task

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
)

const (
	// announceDelay is how long a task runs before its start is reported apart from its end.
	announceDelay = 25 * time.Millisecond
	// messageDelay is the least time between two reports of what a task waits for.
	messageDelay = 500 * time.Millisecond
	// A report has at most mostNotes notes, and one to say if there were more. Each, and its message, has at most remarkBytes.
	mostNotes   = 16
	remarkBytes = 1 << 10
)

// bulletin is what there is to say of a live task. The task's mu guards it.
type bulletin struct {
	// report's slices are replaced and never changed, as copies of it are on their way to the agent.
	report     structs.AllocationReport
	resumption *ledger.Resumption
	announcer  *time.Timer
	due        time.Time // zero while no announcement is
}

// update changes a task's report, and announces it within the delay.
func (t *Task) update(delay time.Duration, change func(*structs.AllocationReport)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.report)
	due := time.Now().Add(delay)
	if !t.due.IsZero() && t.due.Before(due) {
		return
	}
	t.due = due
	if t.announcer != nil {
		t.announcer.Reset(delay)
		return
	}
	t.announcer = time.AfterFunc(delay, func() {
		for _, c := range t.containers {
			c.learnHandle()
		}
		t.mu.Lock()
		t.due = time.Time{}
		t.mu.Unlock()
		t.hooks.Changed()
	})
}

// say reports what a task is waiting for, before it has a container.
func (t *Task) say(message string) {
	message = t.remark(message)
	t.mu.Lock()
	known := t.report.Message == message
	t.mu.Unlock()
	if !known {
		t.update(messageDelay, func(report *structs.AllocationReport) { report.Message = message })
	}
}

// sayOf reports what a container is waiting for, or with no message that it has ceased to.
func (t *Task) sayOf(c *container, message string) {
	message = t.remark(c.about(message))
	t.mu.Lock()
	known := c.waitsFor == message
	t.mu.Unlock()
	if !known {
		t.update(messageDelay, func(*structs.AllocationReport) { t.setWait(c, message) })
	}
}

// setWait makes the task's message that of the first container that waits. The caller holds mu.
func (t *Task) setWait(c *container, message string) {
	c.waitsFor, t.report.Message = message, ""
	for _, c := range t.containers {
		t.report.Message = cmp.Or(t.report.Message, c.waitsFor)
	}
}

// note reports something of a task that is not honoured.
func (t *Task) note(note string) {
	note = t.remark(note)
	t.update(messageDelay, func(report *structs.AllocationReport) {
		switch {
		case slices.Contains(report.Notes, note):
		case len(report.Notes) < mostNotes:
			report.Notes = append(slices.Clip(report.Notes), note)
		case len(report.Notes) == mostNotes:
			report.Notes = append(slices.Clip(report.Notes), "further notes are left out")
		}
	})
}

// reportContainer reports that a container has started or ended.
func (t *Task) reportContainer(c *container) {
	state := c.state
	state.Detail = t.mask.Text(state.Detail)
	t.update(announceDelay, func(report *structs.AllocationReport) {
		if report.StartedAt == 0 {
			report.StartedAt = state.StartedAt
		}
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
