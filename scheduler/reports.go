package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// report takes a node's word on a live allocation. Any other is late or repeated, and changes nothing.
func (p *pass) report(e msg.ReportEvent) msg.Outcome {
	report := &e.Report
	allocation := p.Draft.Allocation(e.Node, report.ID)
	if allocation == nil {
		return msg.Outcome{}
	}
	p.transact(allocation.Workflow, func(tx *txn) {
		s := tx.edit(allocation.Step)
		counted := s.OwnProgress()
		s.Driver, s.ImageIgnored = cmp.Or(report.Driver, s.Driver), s.ImageIgnored || report.ImageIgnored
		for _, note := range report.Notes {
			addNote(s, note)
		}
		if _, _, ok := structs.ParseProgress(report.Progress); ok {
			s.Progress = report.Progress
		}
		if !allocation.Stop && !s.Serving {
			s.Message = planning.Clip(report.Message)
		}
		if report.StartedAt != 0 && s.RanAt == 0 {
			tx.taskStarted(s, report.StartedAt)
		}
		tx.updateMembers(s, report.Containers)
		if report.End != nil {
			tx.taskEnded(s, allocation, report.End)
		} else if report.Ready && allocation.Task.Daemon && !s.Ready && !allocation.Stop {
			tx.daemonReady(s, report.Address)
		}
		// Only a report changes the phase of a task that has run.
		tx.header.OwnProgress = tx.header.OwnProgress.Plus(counted, -1).Plus(s.OwnProgress(), 1)
		tx.visit(s)
	})
	return msg.Outcome{}
}

// FailTask ends a task as Error, as if its node had reported that.
func (p *pass) FailTask(a *structs.Allocation, cause string) {
	p.report(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: &structs.TaskEnd{Error: cause}}})
}

// addNote adds something worth knowing to a step, once.
func addNote(s *structs.Step, note string) {
	if !strings.Contains(s.Note, note) {
		s.Note = planning.Clip(strings.TrimPrefix(s.Note+"; "+note, "; "))
	}
}

func (tx *txn) taskStarted(s *structs.Step, at structs.Time) {
	s.RanAt, s.PendingDeadline = tx.believed(s, at), 0
	if !s.Serving {
		s.Phase = structs.PhaseRunning
	}
	if s.ActiveFor > 0 {
		limit(s, s.RanAt.Add(s.ActiveFor), podDeadlineMessage)
	}
	// Hooks see the step Running even if its end came in the same report.
	tx.runHooks(s)
}

// believed is a node's clock as far as it agrees with what the leader knows.
func (tx *txn) believed(s *structs.Step, at structs.Time) structs.Time {
	if tx.Local != nil {
		at = at.Add(tx.Local.Ahead)
	}
	return min(max(at, s.StartedAt), tx.Now)
}

func (tx *txn) taskEnded(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd) {
	tx.Draft.Delete(allocation)
	tx.nodes.Count(allocation, -1)
	var unwritten error
	if end.ExitCode != nil {
		if !s.HTTP {
			s.ExitCode = strconv.Itoa(*end.ExitCode)
		}
		if !tx.ignoresSpec() {
			s.Outputs, unwritten = tx.eval().Outputs(s, end.Outputs)
			if s.WantsResult {
				tx.keepResult(s, end)
			}
		}
	}
	unwritten = cmp.Or(unwritten, tx.takeArtifacts(s, allocation.Task, end.Artifacts))
	switch halt := tx.haltOf(s); {
	case s.Serving && s.Halt != nil:
		tx.daemonEnded(s, structs.PhaseFailed, s.Halt.Message)
	case s.Serving:
		phase, message := tx.outcome(s, allocation, end, nil)
		tx.daemonEnded(s, phase, message)
	case allocation.Stop && halt != nil && halt.Mode >= structs.HaltStop:
		tx.finishHalted(s, halt)
	default:
		phase, message := tx.outcome(s, allocation, end, unwritten)
		tx.finish(s, phase, message)
		if phase == structs.PhaseSucceeded {
			tx.useClaims(s)
		}
	}
}

func (tx *txn) keepResult(s *structs.Step, end *structs.TaskEnd) {
	if flaw := tx.eval().KeepResult(s, end); flaw != nil {
		addNote(s, flaw.Error())
	}
}

// outcome judges the end of a task that no halt has stopped. unwritten is the first problem with its outputs.
func (tx *txn) outcome(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd, unwritten error) (structs.Phase, string) {
	switch {
	case allocation.Stop:
		// Even an exit code of 0 may only mean that the task obeyed.
		return structs.PhaseError, strings.TrimSuffix(drainMessage(s)+"; "+end.Error, "; ")
	case end.Error != "" || end.ExitCode == nil:
		return structs.PhaseError, cmp.Or(end.Error, "the task ended without an exit code")
	case s.HTTP && end.Response == nil:
		return structs.PhaseFailed, cmp.Or(end.Detail, "the request was not answered")
	case *end.ExitCode != 0:
		return structs.PhaseFailed, tx.failure(s, end)
	case allocation.Task.Daemon:
		return structs.PhaseFailed, "the daemon exited by itself, with the code 0"
	case s.HTTP && !tx.ignoresSpec():
		rejection, err := tx.eval().Rejection(s, end)
		unwritten = cmp.Or(err, unwritten)
		if err == nil && rejection != "" {
			return structs.PhaseFailed, rejection
		}
	}
	if unwritten != nil {
		return structs.PhaseError, unwritten.Error()
	}
	return structs.PhaseSucceeded, ""
}

// failure is the message for an exit code other than 0.
func (tx *txn) failure(s *structs.Step, end *structs.TaskEnd) string {
	message := fmt.Sprintf("%s: Error (exit code %d)", cmp.Or(end.Container, structs.MainContainer), *end.ExitCode)
	if end.Detail == "" {
		return message
	}
	if s.RanAt == 0 && !tx.ignoresSpec() && end.Container == "" && s.Members == nil {
		message += ": cannot run " + tx.eval().CommandName(s)
	}
	return message + ": " + end.Detail
}

// updateMembers takes a node's word on the containers of a containerSet. A late report takes no member back.
func (tx *txn) updateMembers(s *structs.Step, reports []structs.ContainerReport) {
	if len(s.Members) == 0 {
		return
	}
	s.Members = slices.Clone(s.Members)
	for _, report := range reports {
		i := slices.IndexFunc(s.Members, func(m structs.SetMember) bool { return m.Name == report.Name })
		if i < 0 || s.Members[i].Phase.Finished() {
			continue
		}
		m := &s.Members[i]
		if report.StartedAt != 0 && m.StartedAt == 0 {
			m.Phase, m.StartedAt = structs.PhaseRunning, tx.believed(s, report.StartedAt)
		}
		switch {
		case s.Dismissed || (report.ExitCode == nil && report.FinishedAt == 0 && (report.Detail == "" || report.StartedAt != 0)):
			continue
		case report.ExitCode == nil:
			m.Phase, m.Message = structs.PhaseFailed, planning.Clip(report.Detail)
		case *report.ExitCode == 0:
			m.Phase = structs.PhaseSucceeded
		default:
			m.Phase, m.Message = structs.PhaseFailed, planning.Clip(strings.TrimSuffix(fmt.Sprintf("Error (exit code %d): %s", *report.ExitCode, report.Detail), ": "))
		}
		m.FinishedAt = tx.believed(s, cmp.Or(report.FinishedAt, tx.Now))
	}
}

// endMembers gives the members that no report has ended the outcome of their step.
func endMembers(s *structs.Step, now structs.Time) {
	s.Members = slices.Clone(s.Members)
	for i := range s.Members {
		if m := &s.Members[i]; !m.Phase.Finished() {
			m.Phase, m.Message, m.FinishedAt = s.Phase, s.Message, now
		}
	}
}
