package workload

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/history"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

// shownBreaches bounds a report, since one fault may cause thousands.
const shownBreaches = 10

// Summary counts what an audit checked.
type Summary struct {
	Workflows, Runs, Calls, Comparisons int
	// Errors are the attempts that ended as Error.
	Errors []ledger.Attempt
}

func (s Summary) String() string {
	return fmt.Sprintf("%d workflows, %d tasks, %d attempts that ended as Error, %d calls, %d comparisons of replicas",
		s.Workflows, s.Runs, len(s.Errors), s.Calls, s.Comparisons)
}

// Audit stops the workload, undoes every fault, and checks the guarantees. It ends the test if one was broken.
func (w *Workload) Audit() Summary {
	w.t.Helper()
	w.cluster.UndoFaults()
	w.cluster.CorrectClocks()
	w.Release(w.cluster.Clients...)
	w.cluster.AwaitHealthy()
	w.Stop()
	w.auditCalls()
	return w.AuditLedger(0)
}

// auditCalls checks the recorded calls, and saves them in the cluster's LogDir if they show a breach.
func (w *Workload) auditCalls() {
	w.t.Helper()
	// A final read of each register shows whether a write was lost after the last random read.
	for i := range registers {
		w.cluster.Await("a register is read", func(ctx context.Context) error {
			call := history.Call{Agent: "any server", Object: w.register(i), Began: w.now()}
			if w.read(ctx, w.cluster.API, call, api.Query{}) == 0 {
				return api.ErrUnavailable
			}
			return nil
		})
	}
	if breaches := history.Check(w.calls); len(breaches) > 0 {
		w.report(breaches)
		var text []byte
		for _, call := range w.calls {
			text = fmt.Appendln(text, call)
		}
		harness.Must(w.t, os.WriteFile(filepath.Join(w.cluster.LogDir, w.name+".history"), text, 0o600))
	}
}

// AuditLedger is the part of Audit that can be repeated later. restoredAfter is as in ledger.Facts.
func (w *Workload) AuditLedger(restoredAfter uint64) Summary {
	w.t.Helper()
	workflows := w.awaitFinished()
	summary := Summary{Workflows: len(workflows), Calls: len(w.calls)}
	found := map[string][]ledger.Workflow{}
	for _, workflow := range workflows {
		id := workflow.submission()
		attempts := w.attemptsOf(workflow)
		found[id] = append(found[id], ledger.Workflow{Name: workflow.Name, Phase: workflow.Phase, Attempts: attempts})
		summary.Errors = append(summary.Errors, w.auditErrors(attempts, w.lives[id])...)
	}
	facts := ledger.Facts{Runs: w.Runs(), Submissions: slices.Clone(w.submissions), RestoredAfter: restoredAfter}
	for i, submission := range facts.Submissions {
		facts.Submissions[i].Workflows = found[submission.ID]
	}
	w.report(ledger.Audit(facts))
	w.awaitEqualReplicas()
	w.cluster.Run(0, "operator", "check")
	if w.t.Failed() {
		w.t.FailNow()
	}
	summary.Runs, summary.Comparisons = len(facts.Runs), w.replicas.compared
	w.t.Logf("%s passes its audit: %s", w.name, summary)
	return summary
}

// causes has the harm that a node must have suffered if an Error's message has the text.
var causes = map[string]testcluster.Harm{"supervisor died": testcluster.LostSupervisor, "no space left": testcluster.FullDisk}

// auditErrors returns the attempts of a workflow that ended as Error.
// It requires that one which blames its node's supervisor or disk came of a fault to that node, in the workflow's life.
func (w *Workload) auditErrors(attempts []ledger.Attempt, life testcluster.Period) []ledger.Attempt {
	w.t.Helper()
	errored := slices.DeleteFunc(slices.Clone(attempts), func(a ledger.Attempt) bool { return a.Phase != api.Errored })
	for _, attempt := range errored {
		for text, harm := range causes {
			if strings.Contains(attempt.Message, text) && !w.cluster.Member(attempt.Node).Suffered(harm, life) {
				w.t.Errorf("no fault explains the Error %+v", attempt)
			}
		}
	}
	return errored
}

// stored is a workflow that the servers have.
type stored struct {
	api.WorkflowSummary
	archived bool
}

func (s stored) submission() string { return s.Name[:strings.LastIndex(s.Name, "-")+1] }

// workflows returns the workload's listed workflows, and then its archived ones.
func (w *Workload) workflows() (workflows []stored) {
	w.t.Helper()
	for _, archived := range []bool{false, true} {
		for _, summary := range w.mustList(w.cluster.API, api.WorkflowListOptions{Prefix: w.name + "-", Archived: archived}) {
			workflows = append(workflows, stored{summary, archived})
		}
	}
	return workflows
}

func list(ctx context.Context, client *api.Client, options api.WorkflowListOptions) ([]api.WorkflowSummary, error) {
	return harness.ListAll(func(page api.Page) ([]api.WorkflowSummary, api.Meta, error) {
		options.After = page.After
		return client.Workflows(ctx, options)
	})
}

func (w *Workload) mustList(client *api.Client, options api.WorkflowListOptions) (workflows []api.WorkflowSummary) {
	w.t.Helper()
	w.cluster.Await("the workflows are listed", func(ctx context.Context) (err error) {
		workflows, err = list(ctx, client, options)
		return err
	})
	return workflows
}

// awaitFinished returns the workflows once none runs, and none is about to move to the archive.
func (w *Workload) awaitFinished() []stored {
	w.t.Helper()
	w.cluster.Await("every workflow has finished", func(ctx context.Context) error {
		unfinished, err := list(ctx, w.cluster.API, api.WorkflowListOptions{Prefix: w.name + "-", Phases: []api.Phase{api.Pending, api.Running}})
		if len(unfinished) == 0 {
			return err
		}
		steps, err := harness.ListSteps(ctx, w.cluster.API, unfinished[0].Name)
		return fmt.Errorf("%d have not; the first has the steps %+v (%w)", len(unfinished), steps, err)
	})
	if w.cluster.ShortRetention {
		w.awaitRetention()
	}
	return w.workflows()
}

// tasksOf returns the steps of a workflow that had an allocation.
func (w *Workload) tasksOf(workflow stored) (steps []api.Step) {
	w.t.Helper()
	w.cluster.Await("the steps are listed", func(ctx context.Context) (err error) {
		steps, err = harness.ListAll(func(page api.Page) ([]api.Step, api.Meta, error) {
			return w.cluster.API.InNamespace(workflow.Namespace).Steps(ctx, workflow.Name, api.StepListOptions{Page: page, Archived: workflow.archived})
		})
		return err
	})
	return slices.DeleteFunc(steps, func(step api.Step) bool { return step.Allocation == "" })
}

func (w *Workload) attemptsOf(workflow stored) (attempts []ledger.Attempt) {
	w.t.Helper()
	for _, step := range w.tasksOf(workflow) {
		token, err := strconv.ParseUint(step.Allocation, 10, 64)
		harness.Must(w.t, err)
		givenUp := step.Message == "its node "+step.Node+" was lost" || step.Message == "its node "+step.Node+" was purged"
		attempts = append(attempts, ledger.Attempt{Token: token, Node: step.Node, Message: step.Message, Phase: step.Phase, GivenUp: givenUp})
	}
	return attempts
}

// AuditLeftovers requires that the nodes have no files from before this workload, and none at all after its Discard.
// All earlier workloads must have been discarded.
func (w *Workload) AuditLeftovers() {
	w.t.Helper()
	// A task that never started may have a lower token than the first that did, but has no files.
	first := uint64(math.MaxUint64)
	for _, run := range w.Runs() {
		first = min(first, run.Token)
	}
	for _, m := range w.cluster.Clients {
		w.cluster.Await(m.Name+" has removed the files of deleted workflows", func(context.Context) error {
			if left := slices.DeleteFunc(m.Allocations(), func(id uint64) bool { return id >= first }); len(left) > 0 {
				return fmt.Errorf("it has those of %d", left)
			}
			return nil
		})
	}
}

// Discard deletes the workflows of a workload that is over, so that the state stays bounded in a long chaos run.
func (w *Workload) Discard() {
	w.t.Helper()
	for _, workflow := range w.workflows() {
		remove, options := w.cluster.API.DeleteWorkflow, api.WriteOptions{IdempotencyKey: "delete " + workflow.Name}
		if workflow.archived {
			remove = w.cluster.API.DeleteArchived
		}
		w.cluster.Await("a workflow is deleted", func(ctx context.Context) error {
			_, err := remove(ctx, workflow.Name, options)
			return err
		})
	}
	harness.Must(w.t, os.Remove(w.ledgerFile()))
	w.submissions, w.calls, w.lives, w.replicas = nil, nil, nil, replicas{}
}

func (w *Workload) report(breaches []string) {
	w.t.Helper()
	if len(breaches) > 0 {
		w.t.Errorf("%s has %d breaches:\n%s", w.name, len(breaches), strings.Join(breaches[:min(len(breaches), shownBreaches)], "\n"))
	}
}
