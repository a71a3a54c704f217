package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

// logLines is how many lines a task prints, which is more than the servers keep of a failure. It prints the last just before its end.
const logLines = 200

// wholeLog returns the lines of a task that has done its work.
func wholeLog(token string) (lines []string) {
	for i := 1; i <= logLines; i++ {
		lines = append(lines, fmt.Sprint(token, " ", i))
	}
	return lines
}

// attemptLog is what was read of one attempt's log, and what is known of the attempt.
type attemptLog struct {
	api.Step
	lines   []string
	notices []api.LogLine
	// run is nil if the task never started.
	run *ledger.Run
	// interrupted is set if its node may have lost its supervisor or had a full disk meanwhile.
	// unsynced is set if its node may have lost power before the log was on disk.
	interrupted, unsynced bool
}

// flawFromNode says what is wrong with a log that was read while its node was up, or returns "".
func (l attemptLog) flawFromNode() string {
	whole, least := wholeLog(l.Allocation), 0
	// Lines that were still in a pipe go with the supervisor, but a task's end is reported only after them.
	if !l.unsynced && (l.Phase != api.Errored || l.run != nil && l.run.Ended && !l.interrupted) {
		least = logLines
	}
	switch {
	case l.unsynced && len(l.notices) == 1 && strings.Contains(l.notices[0].Text, "no longer has this log"):
		return l.flawInEnd()
	case len(l.lines) > logLines || !slices.Equal(l.lines, whole[:len(l.lines)]):
		return "has lines that are doubled, out of order or another's"
	case len(l.lines) < least:
		return "is cut short"
	case len(l.notices) > 0:
		return "has a notice, although its node is up"
	}
	return ""
}

// end returns the lines as one text. An end that the servers keep is bounded in bytes, so it may begin within a line, after three dots.
func (l attemptLog) end() string { return strings.TrimPrefix(strings.Join(l.lines, "\n"), "...") }

// flawInEnd says what is wrong with the end that the servers have kept of a log which its node has lost, or returns "".
func (l attemptLog) flawInEnd() string {
	switch whole := strings.Join(wholeLog(l.Allocation), "\n"); {
	case l.Phase == api.Failed && (len(l.lines) < 2 || !strings.HasSuffix(whole, l.end())):
		return "has lost its end with its node"
	case !strings.Contains(whole, l.end()):
		return "has lines that are doubled, out of order or another's"
	}
	return ""
}

// flawWithoutNode says what is wrong with a log that was read while its node was down, or returns "". fromNode is what the node gave before.
func (l attemptLog) flawWithoutNode(fromNode []string) string {
	switch whole, end := strings.Join(fromNode, "\n"), l.end(); {
	case l.unsynced && l.flawInEnd() != "":
		return l.flawInEnd()
	case !l.unsynced && !strings.HasSuffix(whole, end):
		return "is not the end of what its node has"
	case l.Phase == api.Failed && len(l.lines) < 2:
		return "has lost its end with its node"
	case l.lacksLines(whole) && (len(l.notices) != 1 || l.notices[0].Complete || !strings.Contains(l.notices[0].Text, "which keeps this log")):
		return "does not say that a node has the rest"
	}
	return ""
}

// lacksLines reports whether the task is known to have printed more than this log has. fromNode is the text that its node gave.
func (l attemptLog) lacksLines(fromNode string) bool {
	switch whole, end := strings.Join(wholeLog(l.Allocation), "\n"), l.end(); {
	case !l.unsynced:
		return end != fromNode
	case l.Phase != api.Errored:
		return end != whole
	default:
		// The task may have stopped at any line, and its node may have lost some.
		return len(end) < len(fromNode) || !strings.HasPrefix(whole, end)
	}
}

// auditLogs reads the log of every attempt from its node, and then again with all nodes down. It counts the attempts by phase.
func (w *Workload) auditLogs(workflows []stored) (audited map[api.Phase]int) {
	w.t.Helper()
	var breaches []string
	note := func(l attemptLog, flaw string) {
		if flaw != "" {
			breaches = append(breaches, fmt.Sprintf("the log of %s (%s on %s, %s %q) %s: %d lines, ending in %q, and the notices %+v",
				l.Name, l.Allocation, l.Node, l.Phase, l.Message, flaw, len(l.lines), l.lines[max(len(l.lines)-2, 0):], l.notices))
		}
	}
	audited, fromNode := map[api.Phase]int{}, map[string][]string{}
	for _, l := range w.readLogs(workflows) {
		note(l, l.flawFromNode())
		audited[l.Phase]++
		fromNode[l.Allocation] = l.lines
	}
	for _, m := range w.cluster.Clients {
		m.Kill()
	}
	for _, l := range w.readLogs(workflows) {
		note(l, l.flawWithoutNode(fromNode[l.Allocation]))
	}
	w.cluster.UndoFaults()
	w.cluster.AwaitHealthy()
	if audited[api.Succeeded] == 0 || audited[api.Failed] == 0 {
		breaches = append(breaches, fmt.Sprint("there were only the logs of ", audited))
	}
	w.report(breaches)
	return audited
}

func (w *Workload) readLogs(workflows []stored) (logs []attemptLog) {
	w.t.Helper()
	runs := map[string]*ledger.Run{}
	for _, run := range w.Runs() {
		runs[strconv.FormatUint(run.Token, 10)] = run
	}
	for _, workflow := range workflows {
		byStep := w.linesOf(workflow)
		for _, step := range w.tasksOf(workflow) {
			node, life := w.cluster.Member(step.Node), w.lives[workflow.submission()]
			// A task that the servers gave up may outlive its workflow.
			if step.Phase == api.Errored {
				life.End = time.Time{}
			}
			l := attemptLog{
				Step: step, run: runs[step.Allocation], unsynced: node.Suffered(testcluster.LostWrites, life),
				interrupted: node.Suffered(testcluster.LostSupervisor, life) || node.Suffered(testcluster.FullDisk, life),
			}
			for _, line := range byStep[step.Name] {
				switch line.Stream {
				case api.StreamNotice:
					l.notices = append(l.notices, line)
				case "stdout": // The shell may report a signal on stderr.
					l.lines = append(l.lines, line.Text)
				}
			}
			logs = append(logs, l)
		}
	}
	return logs
}

func (w *Workload) linesOf(workflow stored) (byStep map[string][]api.LogLine) {
	w.t.Helper()
	w.cluster.Await("the logs of "+workflow.Name+" are read", func(ctx context.Context) error {
		byStep = map[string][]api.LogLine{}
		for line, err := range w.cluster.API.Logs(ctx, workflow.Name, api.LogOptions{}) {
			if err != nil {
				return err
			}
			byStep[line.Step] = append(byStep[line.Step], line)
		}
		return nil
	})
	return byStep
}
