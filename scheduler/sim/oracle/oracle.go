// Package oracle checks a history of plans against what users were promised.
//
// The package state/invariant checks that the scheduler's bookkeeping agrees with itself. The oracle instead keeps a model of its own,
// from the specs, the acknowledged writes and the allocations, so it also catches a scheduler that is consistently wrong.
//
// Start with Oracle.Check. A method named on... updates the model, and one named check... records a breach for each broken promise.
package oracle

import (
	"errors"
	"fmt"

	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Pass is one pass of the scheduler, with its plan committed.
type Pass struct {
	scheduler.Result
	// Writes has the write for each of the result's outcomes.
	Writes []msg.Write
	// Now was the leader's clock, and PlanRows the bound on the plan's size.
	Now      structs.Time
	PlanRows int
	After    *state.View
}

// Oracle is the model of one cluster, which it follows from the first plan.
type Oracle struct {
	// Pass is the pass that is being checked, and before is the state that it started from.
	Pass
	before   *state.View
	breaches []error
	// retried has the workflows that this pass retried, and fired is set if it started a workflow for a CronWorkflow.
	retried map[structs.WorkflowID]bool
	fired   bool

	// The other fields last from pass to pass. receipts has the first answer to each request ID.
	receipts   map[string]structs.Receipt
	namespaces []string
	// stored has each namespace's stored template. The cluster's has the key "".
	stored map[string]*program.Program
	// A source is in linked from when a server links it, and in sources once its submission is acknowledged.
	linked    map[*program.Program]source
	sources   map[structs.WorkflowID]source
	histories map[structs.WorkflowID]*history
	halts     map[haltKey]halt
	limits    map[string]*limit
	queries   []*query
	crons     []*cron
	nodes     map[structs.NodeID]*node
	paused    bool
	// newest is the highest allocation ID so far, and ended has the allocations whose nodes have reported their end.
	newest structs.AllocationID
	ended  map[structs.AllocationID]bool
	// claims has the folder of each claim whose files must be kept. owners has the claim of every folder that was ever given out.
	claims map[structs.ClaimName]folder
	owners map[folder]structs.ClaimName
	setbacks
}

// New returns the oracle of an empty cluster that will have these namespaces, workflow names and nodes.
func New(view *state.View, namespaces, names []string, nodes []structs.NodeID) *Oracle {
	o := &Oracle{
		Pass: Pass{After: view}, namespaces: namespaces, retried: map[structs.WorkflowID]bool{}, receipts: map[string]structs.Receipt{},
		stored: map[string]*program.Program{}, linked: map[*program.Program]source{}, sources: map[structs.WorkflowID]source{},
		histories: map[structs.WorkflowID]*history{}, halts: map[haltKey]halt{}, limits: map[string]*limit{},
		nodes: map[structs.NodeID]*node{}, ended: map[structs.AllocationID]bool{},
		claims: map[structs.ClaimName]folder{}, owners: map[folder]structs.ClaimName{},
		setbacks: setbacks{starts: map[haltKey]int{}, interrupted: map[structs.AllocationID]bool{}, mounts: map[folder]int{}},
	}
	o.onSettingsApplied(nil)
	o.parkAll(namespaces, names, nodes)
	return o
}

// Check updates the model with the next pass, and returns the promises that the pass broke.
func (o *Oracle) Check(pass Pass) error {
	o.before, o.Pass = o.After, pass
	o.breaches = nil
	clear(o.retried)
	for _, l := range o.limits {
		l.highest = l.now
	}
	var applied []int
	for i, write := range pass.Writes {
		tookEffect := o.checkAnswer(write, pass.Outcomes[i])
		if tookEffect {
			o.onWrite(write, pass.Outcomes[i])
			applied = append(applied, i)
		}
	}
	// This comes first because it records the sources of scheduled workflows, which the other checks need.
	o.checkCrons()
	if pass.Plan != nil && o.breaches == nil {
		o.checkPlanSize()
		o.checkQueries()
		o.checkSteps()
		o.checkAllocations()
		o.checkReturns()
		o.checkInterruptions()
		o.updateHistories(applied)
		o.checkReruns()
		o.checkClaims()
		o.checkRemovedNodes()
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

// checkAnswer requires that a repeated request gets its first answer again, and that no write fails with an internal error.
// It reports whether the write took effect in this pass.
func (o *Oracle) checkAnswer(write msg.Write, outcome msg.Outcome) bool {
	first, repeated := o.receipts[write.RequestID]
	was, now := first.Workflow, outcome.Workflow
	same := was == nil || (now != nil && now.ID == was.ID && now.Retries == was.Retries)
	switch {
	case repeated && (outcome.Err != nil || !same):
		o.breach("the request %s got another answer when it was repeated", write.RequestID)
	case outcome.Err != nil && outcome.Err.Code == msg.CodeInternal:
		o.breach("a %T failed: %v", write.Event, outcome.Err)
	}
	return !repeated && outcome.Err == nil
}

// onWrite updates the model with what an acknowledged write promises.
func (o *Oracle) onWrite(write msg.Write, outcome msg.Outcome) {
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
		o.checkRetrySize(outcome.Workflow)
		o.onClaimsRetried(outcome.Workflow, e.Archived)
		o.retried[outcome.Workflow.ID] = true
	case msg.ShutdownEvent:
		o.expectHalt(outcome.Workflow, structs.TopSeq, halt{stops: true, cause: "the workflow was told to " + string(e.Strategy)})
	case msg.DeleteEvent:
		o.expectHalt(outcome.Workflow, structs.TopSeq, halt{stops: true, cause: "the workflow was deleted"})
	case msg.ApplyEvent:
		o.onConfigMapsApplied(e.ConfigMaps)
		for _, object := range e.Objects {
			o.onObjectApplied(object)
		}
	case msg.DeleteObjectEvent:
		o.onObjectDeleted(e.ObjectRef)
	case msg.SuspendCronEvent:
		o.onCronSuspended(e)
	case msg.LimitEvent:
		o.setLimit(e.Lock, e.Limit)
	default:
		o.onNodeEvent(e, outcome.Receipt)
	}
}

// puts returns the rows of one type that a plan writes.
func puts[R structs.Row](plan *structs.Plan) (rows []R) {
	for _, row := range plan.Puts {
		if r, ok := row.(R); ok {
			rows = append(rows, r)
		}
	}
	return rows
}

// ancestry returns a step and the steps above it, up to the top step.
func (o *Oracle) ancestry(s *structs.Step) []*structs.Step {
	var steps []*structs.Step
	for ; s != nil; s = o.After.Step(s.Workflow, s.Parent) {
		steps = append(steps, s)
		if s.Parent == 0 {
			break
		}
	}
	return steps
}

func (o *Oracle) name(s *structs.Step) string {
	return fmt.Sprintf("%s %s%s", s.Kind, o.After.Workflow(s.Workflow).Name, s.Path)
}

func (o *Oracle) onObjectApplied(object *structs.Object) {
	switch object.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		o.stored[object.Namespace] = compile(specOf[spec.WorkflowSpec](object))
	case spec.KindCronWorkflow:
		o.onCronApplied(object)
	}
}

func (o *Oracle) onObjectDeleted(ref msg.ObjectRef) {
	switch ref.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		delete(o.stored, ref.Namespace)
	case spec.KindCronWorkflow:
		o.onCronDeleted(o.cron(ref.Namespace, ref.Name))
	case spec.KindPersistentVolumeClaim:
		delete(o.claims, structs.ClaimName{Namespace: ref.Namespace, Name: ref.Name})
	}
}
