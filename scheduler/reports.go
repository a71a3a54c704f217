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

// report applies what a node says about a live allocation. Any other report is late or repeated, and changes nothing.
func (p *pass) report(e msg.ReportEvent) msg.Outcome {
	if e.Registered != 0 && !p.nodes.IsRegistered(e.Node, e.Registered) {
		return msg.Outcome{}
	}
	if allocation := p.Draft.Allocation(e.Node, e.Report.ID); allocation != nil {
		p.transact(allocation.Workflow, func(tx *txn) { tx.applyReport(allocation, &e.Report) })
	}
	return msg.Outcome{}
}

// FailTask ends a task as Error, as if its node had reported that.
func (p *pass) FailTask(allocation *structs.Allocation, cause string) {
	p.report(msg.ReportEvent{Node: allocation.Node, Report: structs.AllocationReport{ID: allocation.ID, End: &structs.TaskEnd{Error: cause}}})
}

func (tx *txn) applyReport(allocation *structs.Allocation, report *structs.AllocationReport) {
	s := tx.edit(allocation.Step)
	oldProgress := s.OwnProgress()
	s.Driver = cmp.Or(report.Driver, s.Driver)
	s.ImageIgnored = s.ImageIgnored || report.ImageIgnored
	for _, note := range report.Notes {
		addNote(s, note)
	}
	if _, _, ok := structs.ParseProgress(report.Progress); ok {
		s.Progress = report.Progress
	}
	if !allocation.Stop && !s.Serving {
		s.Message = planning.Clip(report.Message)
	}
	if s.RanAt == 0 {
		tx.nodes.LearnImage(allocation, report)
	}
	if report.StartedAt != 0 && s.RanAt == 0 {
		tx.markClaimsUsed(s, allocation.Task)
		tx.taskStarted(s, report.StartedAt)
	}
	tx.updateMembers(s, report.Containers)
	if report.End != nil {
		tx.taskEnded(s, allocation, report.End)
	} else if report.Ready && allocation.Task.Daemon && !s.Ready && !allocation.Stop {
		tx.daemonReady(s, report)
	}
	// Only a report changes the phase or the progress of a task that has run, so the sum can be kept here.
	tx.header.OwnProgress = tx.header.OwnProgress.Plus(oldProgress, -1).Plus(s.OwnProgress(), 1)
	tx.visit(s)
}

// addNote adds something worth knowing to a step, once.
func addNote(s *structs.Step, note string) {
	if !strings.Contains(s.Note, note) {
		s.Note = planning.Clip(strings.TrimPrefix(s.Note+"; "+note, "; "))
	}
}

func (tx *txn) taskStarted(s *structs.Step, at structs.Time) {
	s.RanAt, s.PendingDeadline = tx.clampNodeTime(s, at), 0
	if !s.Serving {
		s.Phase = structs.PhaseRunning
	}
	if s.ActiveFor > 0 {
		// Counted from RanAt, the deadline would come early on a node whose clock is behind.
		shortenDeadline(s, tx.Now.Add(s.ActiveFor), podDeadlineMessage)
	}
	// Hooks see the step Running even if its end came in the same report.
	tx.runHooks(s)
}

// clampNodeTime keeps a time from a node's clock, which may be wrong, between the step's start and now.
func (tx *txn) clampNodeTime(s *structs.Step, at structs.Time) structs.Time {
	if tx.Local != nil {
		at = at.Add(tx.Local.Ahead)
	}
	return min(max(at, s.StartedAt), tx.Now)
}

func (tx *txn) taskEnded(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd) {
	tx.Draft.Delete(allocation)
	tx.releaseSecretTexts(allocation)
	tx.nodes.Count(allocation, -1)
	tx.Cluster.Unpinning = tx.Cluster.Unpinning || allocation.Task.Daemon
	if s.OwnNetwork && !s.Dismissed {
		tx.stopUsers(s)
	}
	end, queued := tx.placeAgain(s, allocation, end)
	if queued {
		return
	}
	if end.ExitCode != nil && !s.HTTP {
		s.ExitCode = strconv.Itoa(*end.ExitCode)
	}
	var outputErr error
	if end.ExitCode != nil && !tx.ignoresSpec() {
		s.Outputs, outputErr = tx.eval().Outputs(s, end.Outputs)
		if s.WantsResult {
			if flaw := tx.eval().KeepResult(s, end); flaw != nil {
				addNote(s, flaw.Error())
			}
		}
	}
	artifactErr := tx.recordArtifacts(s, allocation.Task, end.Artifacts)
	halt := tx.haltOf(s)
	// A task that was given up with its node may never have heard of the order to stop.
	obeyed := allocation.Stop && tx.Draft.Node(allocation.Node).Forfeits(allocation) == ""
	s.Interrupted = (end.Interrupted || obeyed) && !s.Dismissed && (halt == nil || halt.Mode < structs.HaltStop)
	switch {
	case s.Serving && s.Halt != nil:
		tx.daemonEnded(s, structs.PhaseFailed, s.Halt.Message)
	case s.Serving:
		phase, message := tx.outcome(s, allocation, end, nil)
		tx.daemonEnded(s, phase, message)
	case allocation.Stop && halt != nil && halt.Mode >= structs.HaltStop:
		tx.finishHalted(s, halt)
	default:
		phase, message := tx.outcome(s, allocation, end, cmp.Or(outputErr, artifactErr))
		tx.finish(s, phase, message)
		if phase == structs.PhaseSucceeded {
			tx.recordClaimUses(s)
		}
	}
	tx.keepLogTail(s, end.LogTail)
}

// outcome returns the phase and the message of a task that no halt has stopped. outputErr is the first problem with its outputs.
func (tx *txn) outcome(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd, outputErr error) (structs.Phase, string) {
	switch {
	case allocation.Stop:
		// A drain stopped it, so even an exit code of 0 may only mean that the task obeyed.
		return structs.PhaseError, strings.TrimSuffix(drainMessage(s)+"; "+end.Error, "; ")
	case end.Error != "" || end.ExitCode == nil:
		return structs.PhaseError, cmp.Or(end.Error, "the task ended without an exit code")
	case s.HTTP && end.Response == nil:
		return structs.PhaseFailed, cmp.Or(end.Detail, "the request was not answered")
	case *end.ExitCode != 0:
		return structs.PhaseFailed, tx.exitMessage(s, end)
	case allocation.Task.Daemon:
		return structs.PhaseFailed, "the daemon exited by itself, with the code 0"
	case s.HTTP && !tx.ignoresSpec():
		rejection, err := tx.eval().Rejection(s, end)
		if err == nil && rejection != "" {
			return structs.PhaseFailed, rejection
		}
		outputErr = cmp.Or(err, outputErr)
	}
	if outputErr != nil {
		return structs.PhaseError, outputErr.Error()
	}
	return structs.PhaseSucceeded, ""
}

// exitMessage explains an exit code other than 0.
func (tx *txn) exitMessage(s *structs.Step, end *structs.TaskEnd) string {
	message := fmt.Sprintf("%s: Error (exit code %d)", cmp.Or(end.Container, structs.MainContainer), *end.ExitCode)
	if end.Detail == "" {
		return message
	}
	if s.RanAt == 0 && !tx.ignoresSpec() && end.Container == "" && s.Members == nil {
		message += ": cannot run " + tx.eval().CommandName(s)
	}
	return message + ": " + end.Detail
}

// updateMembers applies what a node says about the containers of a containerSet. A member that has finished stays as it is.
func (tx *txn) updateMembers(s *structs.Step, reports []structs.ContainerReport) {
	s.Members = slices.Clone(s.Members)
	for _, report := range reports {
		i := slices.IndexFunc(s.Members, func(m structs.SetMember) bool { return m.Name == report.Name })
		if i < 0 || s.Members[i].Phase.Finished() {
			continue
		}
		m := &s.Members[i]
		if report.StartedAt != 0 && m.StartedAt == 0 {
			m.Phase, m.StartedAt = structs.PhaseRunning, tx.clampNodeTime(s, report.StartedAt)
		}
		ended := report.ExitCode != nil || report.FinishedAt != 0 || (report.Detail != "" && report.StartedAt == 0)
		switch {
		case s.Dismissed || !ended:
			continue
		case report.ExitCode == nil:
			m.Phase, m.Message = structs.PhaseFailed, planning.Clip(report.Detail)
		case *report.ExitCode == 0:
			m.Phase = structs.PhaseSucceeded
		default:
			m.Phase, m.Message = structs.PhaseFailed, planning.Clip(strings.TrimSuffix(fmt.Sprintf("Error (exit code %d): %s", *report.ExitCode, report.Detail), ": "))
		}
		m.FinishedAt = tx.clampNodeTime(s, cmp.Or(report.FinishedAt, tx.Now))
	}
}

// endMembers gives a step's own outcome to those of its members that no report has ended.
func endMembers(s *structs.Step, now structs.Time) {
	s.Members = slices.Clone(s.Members)
	for i := range s.Members {
		if m := &s.Members[i]; !m.Phase.Finished() {
			m.Phase, m.Message, m.FinishedAt = s.Phase, s.Message, now
		}
	}
}
