// Package oracle judges a history of plans by what users were promised. Where state/invariant holds the scheduler's
// bookkeeping to itself, this works from the specs, the acknowledged writes and the allocations, so that it also
// catches a scheduler that is wrong in a consistent way.
package oracle

import (
	"errors"
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Pass is one pass of the scheduler, with its plan committed.
type Pass struct {
	// Writes are those that Outcomes answer.
	Writes   []msg.Write
	Outcomes []msg.Outcome
	// Plan is nil if nothing changed.
	Plan *structs.Plan
	// PlanRows is the bound that the plan was made under.
	PlanRows int
	After    *state.View
	// Now is the leader's clock. It wants another pass at WakeAt, or at once if More is set.
	Now, WakeAt structs.Time
	More        bool
}

// Oracle follows one cluster from its beginning.
type Oracle struct {
	Pass
	before   *state.View
	breaches []error

	namespaces []string
	sources    map[structs.WorkflowID]source
	receipts   map[string]structs.Receipt
	queries    []*query
	limits     map[string]*limit
	dooms      map[doomKey]doom
	nodes      map[structs.NodeID]*node
	paused     bool
	// stored has each namespace's template, and linked the sources of submissions by their programs.
	stored map[string]*program.Program
	linked map[*program.Program]source
	crons  []*cron
	// retried has the workflows that this pass has retried, and fired is set if it has started a CronWorkflow's.
	fired     bool
	retried   map[structs.WorkflowID]bool
	histories map[structs.WorkflowID]*history
	// repeats has the positions of this pass's writes that were answered from an earlier one's receipt.
	repeats map[int]bool
	allocationHistory
	claimHistory
}

// New parks a query on everything that there will be to see in these namespaces, under these names and on these nodes.
func New(view *state.View, namespaces, names []string, nodes []structs.NodeID) *Oracle {
	o := &Oracle{
		Pass: Pass{After: view}, namespaces: namespaces,
		sources: map[structs.WorkflowID]source{}, receipts: map[string]structs.Receipt{}, limits: map[string]*limit{}, dooms: map[doomKey]doom{},
		allocationHistory: allocationHistory{ended: map[structs.AllocationID]bool{}}, nodes: map[structs.NodeID]*node{},
		stored: map[string]*program.Program{}, linked: map[*program.Program]source{}, retried: map[structs.WorkflowID]bool{},
		histories:    map[structs.WorkflowID]*history{},
		claimHistory: claimHistory{claims: map[structs.ClaimName]folder{}, owners: map[folder]structs.ClaimName{}},
	}
	o.settingsApplied(nil)
	o.parkAll(namespaces, names, nodes)
	return o
}

// Check judges the next pass.
func (o *Oracle) Check(pass Pass) error {
	o.before, o.Pass, o.breaches = o.After, pass, nil
	o.rememberLimits()
	clear(o.retried)
	o.repeats = map[int]bool{}
	for i, outcome := range pass.Outcomes {
		_, o.repeats[i] = o.receipts[pass.Writes[i].RequestID]
		o.acknowledged(pass.Writes[i], outcome)
	}
	// The other checks need the source of every workflow.
	o.checkCrons()
	if pass.Plan != nil && o.breaches == nil {
		o.checkSize()
		o.checkQueries()
		o.checkSteps()
		o.checkAllocations()
		o.checkReruns()
		o.checkClaims()
		o.forgetPurged()
		o.checkLocks()
		o.checkAdmissions()
		for _, breach := range invariant.Check(pass.After).Breaches {
			o.breach("invariant: %s", breach)
		}
	}
	return errors.Join(o.breaches...)
}

func (o *Oracle) breach(format string, args ...any) {
	o.breaches = append(o.breaches, fmt.Errorf(format, args...))
}

// acknowledged learns what a write has promised.
func (o *Oracle) acknowledged(write msg.Write, outcome msg.Outcome) {
	if first, repeated := o.receipts[write.RequestID]; repeated {
		if outcome.Err != nil || (first.Workflow != nil && (outcome.Workflow == nil || outcome.Workflow.ID != first.Workflow.ID ||
			outcome.Workflow.Retries != first.Workflow.Retries)) {
			o.breach("the request %s got another answer when it was repeated", write.RequestID)
		}
		return
	}
	if outcome.Err != nil {
		if outcome.Err.Code == msg.CodeInternal {
			o.breach("a %T failed: %v", write.Event, outcome.Err)
		}
		return
	}
	if write.RequestID != "" {
		o.receipts[write.RequestID] = outcome.Receipt
	}
	switch e := write.Event.(type) {
	case msg.SubmitEvent:
		o.sources[outcome.Workflow.ID] = o.linked[e.Program]
		if e.Metadata.Name == "" {
			o.parkWorkflow(outcome.Workflow.Ref())
		}
	case msg.RetryEvent:
		o.checkRetry(outcome.Workflow)
		o.claimsRetried(outcome.Workflow, e.Archived)
		o.retried[outcome.Workflow.ID] = true
	case msg.ShutdownEvent:
		o.doom(outcome.Workflow, structs.TopSeq, doom{stops: true, cause: "the workflow was told to " + string(e.Strategy)})
	case msg.DeleteEvent:
		o.doom(outcome.Workflow, structs.TopSeq, doom{stops: true, cause: "the workflow was deleted"})
	case msg.ApplyEvent:
		o.applied(e.ConfigMaps)
		for _, object := range e.Objects {
			o.objectApplied(object)
		}
	case msg.DeleteObjectEvent:
		o.objectDeleted(e.ObjectRef)
	case msg.SuspendCronEvent:
		o.cronSuspended(e)
	case msg.LimitEvent:
		o.setLimit(e.Lock, e.Limit)
	case msg.NodeEvent:
		o.learnOfNodes(e, outcome.Receipt)
	}
}

// line returns a step and those above it, up to the top step.
func (o *Oracle) line(s *structs.Step) []*structs.Step {
	line := make([]*structs.Step, 0, 8)
	for s != nil {
		line = append(line, s)
		if s.Parent == 0 {
			break
		}
		s = o.After.Step(s.Workflow, s.Parent)
	}
	return line
}

func (o *Oracle) name(s *structs.Step) string {
	return fmt.Sprintf("%s %s%s", s.Kind, o.After.Workflow(s.Workflow).Name, s.Path)
}

func (o *Oracle) objectApplied(object *structs.Object) {
	switch object.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		o.stored[object.Namespace] = compile(specOf[spec.WorkflowSpec](object))
	case spec.KindCronWorkflow:
		o.cronApplied(object)
	}
}

func (o *Oracle) objectDeleted(ref msg.ObjectRef) {
	switch ref.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		delete(o.stored, ref.Namespace)
	case spec.KindCronWorkflow:
		o.cronDeleted(o.cron(ref.Namespace, ref.Name))
	case spec.KindPersistentVolumeClaim:
		delete(o.claims, structs.ClaimName{Namespace: ref.Namespace, Name: ref.Name})
	}
}
