package supervisor

import (
	"cmp"
	"slices"
	"time"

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

// bulletin is what there is to say of a live task. The supervisor's mu guards it.
type bulletin struct {
	// report's slices are replaced and never changed, as copies of it are on their way to the agent.
	report structs.AllocationReport
	// recorded is set once the task is in the journal.
	recorded   bool
	resumption *resumption
	announcer  *time.Timer
	due        time.Time // zero while no announcement is
}

// update changes a task's report, and announces it within the delay.
func (s *supervisor) update(t *task, delay time.Duration, change func(*structs.AllocationReport)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks[t.id] != t {
		return
	}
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
		s.mu.Lock()
		defer s.mu.Unlock()
		t.due = (time.Time{})
		if s.tasks[t.id] == t {
			s.announce(t)
		}
	})
}

// announce passes on a live task's report. The caller holds mu.
func (s *supervisor) announce(t *task) {
	if t.recorded {
		s.publish(t.record())
	} else {
		s.pass(t.record())
	}
}

// announceEnd publishes a task's last report. The caller holds mu.
func (s *supervisor) announceEnd(t *task, end *structs.TaskEnd) {
	if t.announcer != nil {
		t.announcer.Stop()
	}
	t.report.Message, t.report.End = "", end
	s.publish(&record{Report: t.report})
}

func (t *task) record() *record {
	r := &record{Report: t.report, Resume: t.resumption}
	for _, c := range t.containers {
		r.Trails = append(r.Trails, c.trail())
	}
	return r
}

// say reports what a task is waiting for, before it has a container.
func (s *supervisor) say(t *task, message string) {
	message = t.remark(message)
	s.mu.Lock()
	known := t.report.Message == message
	s.mu.Unlock()
	if !known {
		s.update(t, messageDelay, func(report *structs.AllocationReport) { report.Message = message })
	}
}

// sayOf reports what a container is waiting for, or with no message that it has ceased to.
func (s *supervisor) sayOf(t *task, c *container, message string) {
	message = t.remark(c.about(message))
	s.mu.Lock()
	known := c.waitsFor == message
	s.mu.Unlock()
	if !known {
		s.update(t, messageDelay, func(*structs.AllocationReport) { t.setWait(c, message) })
	}
}

// setWait makes the task's message that of the first container that waits. The caller holds mu.
func (t *task) setWait(c *container, message string) {
	c.waitsFor, t.report.Message = message, ""
	for _, c := range t.containers {
		t.report.Message = cmp.Or(t.report.Message, c.waitsFor)
	}
}

// note reports something of a task that is not honoured.
func (s *supervisor) note(t *task, note string) {
	note = t.remark(note)
	s.update(t, messageDelay, func(report *structs.AllocationReport) {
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
func (s *supervisor) reportContainer(t *task, c *container) {
	state := c.state
	state.Detail = t.mask.Text(state.Detail)
	s.update(t, announceDelay, func(report *structs.AllocationReport) {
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
