// Package why explains in plain words what workflows wait for, and who holds a lock. Start at Explain.
// waits.go words each kind of wait, with lock.go and nodes.go, and graph.go finds deadlocks.
package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// maxAlike is how many steps that wait for the same are listed, and maxWaits how many in all.
	maxAlike = 10
	maxWaits = 100
)

// explainer explains the waits of one workflow.
type explainer struct {
	state.Reader
	header *structs.Workflow
	// places holds, by lock, where the workflow's steps are in its queue.
	places  map[string]map[structs.Seq]int
	program func() (*program.Program, error)
}

// Explain says what a workflow waits for. It reads all the workflow's steps.
func Explain(view *state.View, header *structs.Workflow) *msg.Why {
	why := &msg.Why{Name: header.Name, Namespace: header.Namespace, Phase: header.Phase, Suspended: header.Suspended}
	switch {
	case header.Phase.Finished():
		why.Summary = strings.TrimSuffix(fmt.Sprintf("%s has finished as %s: %s", header.Name, header.Phase, header.Message), ": ")
		if header.Archived {
			why.Notes = []string{"it is in the archive"}
		}
		return why
	case header.Chunks > 0:
		why.Summary = header.Name + " is unpacking the steps of its earlier run"
		return why
	}
	e := &explainer{Reader: view.Reader, header: header, places: map[string]map[structs.Seq]int{}}
	e.program = sync.OnceValues(func() (*program.Program, error) { return program.Load(e.Spec(header.ID).Source()) })
	var unfinished []*structs.Step
	for s := range e.Steps(header.ID, structs.TopSeq) {
		if !s.Done() || s.Restarting() {
			unfinished = append(unfinished, s)
		}
	}
	g := &graph{Reader: e.Reader, known: map[vertex]needs{}, ends: map[vertex]bool{}, byQueue: map[structs.Queue]needs{}}
	top := unfinished[0]
	why.Notes, why.Stuck, why.Paused = e.notes(unfinished), !g.makesProgress(stepVertex(top)), e.Cluster().Paused
	waitsToStart := top.WaitsFor(header) == structs.WaitAdmission
	if why.Stuck && !waitsToStart {
		why.Behind = e.otherWorkflows(g)
	}
	condition := string(header.Phase)
	if header.Suspended {
		condition = "suspended"
	} else if why.Stuck {
		condition = "stuck until a person acts"
	}
	for _, cycle := range g.cycles(unfinished) {
		why.Cycles = append(why.Cycles, e.describeCycle(cycle))
		if slices.ContainsFunc(cycle, func(v vertex) bool { return v.workflow == header.ID }) {
			condition = "deadlocked"
		} else if condition != "deadlocked" {
			condition = "queued behind a deadlock"
		}
	}
	why.Summary = e.summary(condition, e.listWaits(why, unfinished))
	if waitsToStart {
		why.Summary = fmt.Sprintf("%s is %s: it waits for other workflows to end", header.Name, condition)
	}
	return why
}

// otherWorkflows names the oldest few of the other workflows that the search of the graph has met.
func (e *explainer) otherWorkflows(g *graph) (names []string) {
	const most = 3
	var ids []structs.WorkflowID
	for v := range g.known {
		if v.workflow != 0 && v.workflow != e.header.ID {
			ids = append(ids, v.workflow)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	for _, id := range ids[:min(len(ids), most)] {
		names = append(names, e.Workflow(id).Namespace+"/"+e.Workflow(id).Name)
	}
	return names
}

// isOwn reports whether a step waits for something itself, rather than for other steps.
func isOwn(reason structs.WaitReason) bool {
	return reason != structs.WaitChild && reason != structs.WaitHook && reason != structs.WaitDependencies
}

// listWaits fills in why.Waits, and counts the steps by reason. Of many steps that wait alike it lists a few, and counts the rest.
func (e *explainer) listWaits(why *msg.Why, unfinished []*structs.Step) map[structs.WaitReason]int {
	type likeness struct {
		reason   structs.WaitReason
		template string
		queue    structs.Queue
	}
	type alike struct{ listed, last int }
	groups, counts := map[likeness]alike{}, map[structs.WaitReason]int{}
	// The steps that wait for something themselves are listed first.
	for _, own := range []bool{true, false} {
		for _, s := range unfinished {
			key := likeness{reason: s.WaitsFor(e.header), template: s.Template}
			if isOwn(key.reason) != own || (s.Kind == structs.KindTop && !own) {
				continue
			}
			counts[key.reason]++
			if s.Waiter != nil {
				key.queue = s.Waiter.Queue
			}
			switch group := groups[key]; {
			case group.listed < maxAlike && len(why.Waits) < maxWaits:
				groups[key] = alike{group.listed + 1, len(why.Waits)}
				why.Waits = append(why.Waits, e.wait(s, key.reason))
			case group.listed > 0:
				why.Waits[group.last].Like++
			default:
				why.More++
			}
		}
	}
	return counts
}

// tallies are the reasons that the summary counts, in its order.
var tallies = []struct {
	reason structs.WaitReason
	words  string
}{
	{structs.WaitTask, "running"}, {structs.WaitLock, "waiting for a lock"}, {structs.WaitBackoff, "in retry backoff"},
	{structs.WaitNode, "waiting for a node"}, {structs.WaitParallelism, "held back by parallelism"},
	{structs.WaitPerson, "waiting for a person"}, {structs.WaitTimer, "waiting for a timer"}, {structs.WaitReset, "being reset"},
	{structs.WaitDaemon, "waiting for daemons to stop"},
}

func (e *explainer) summary(condition string, counts map[structs.WaitReason]int) string {
	var parts []string
	for _, t := range tallies {
		if n := counts[t.reason]; n > 0 {
			parts = append(parts, plural(n, "step")+" "+t.words)
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", e.header.Name, condition, strings.Join(parts, ", ")), ": ")
}

// notes describes the halts in progress and the failures that are already certain, outermost first.
func (e *explainer) notes(unfinished []*structs.Step) (notes []string) {
	const most = 5
	var told []structs.Seq
	for _, s := range unfinished {
		subject := e.header.DisplayName(s)
		if s.Seq <= structs.EntrySeq {
			subject = "The workflow"
		}
		switch halt := s.Halt; {
		case len(notes) == most || s.Phase.Finished() || slices.Contains(told, s.Failing):
			continue
		case halt != nil && halt.Mode >= structs.HaltStop:
			notes = append(notes, fmt.Sprintf("%s is being ended: %s.", subject, cmp.Or(halt.Message, "it was told to")))
		case s.Failing != 0:
			notes = append(notes, fmt.Sprintf("%s is already failing, because %s failed. Its other steps are left to finish; "+
				"failFastStrategy: Stop or Terminate would end them at once.", subject, e.nameOf(e.header.ID, s.Failing)))
		}
		if s.Failing != 0 {
			told = append(told, s.Failing)
		}
	}
	if e.Cluster().Paused {
		notes = append(notes, "Scheduling is paused: no task starts and no timer fires until `weir operator scheduler resume`.")
	}
	if deadline := unfinished[0].Deadline; deadline != 0 {
		notes = append(notes, "The workflow's deadline is "+formatTime(deadline)+".")
	}
	return notes
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
