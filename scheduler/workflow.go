package scheduler

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// This file takes a workflow from its submission to its end. A hidden top step stands for it,
// so that its deadline, locks and parallelism use the same code as a template's.

// Submit stores the other objects of a workflow's file, creates the workflow, and takes it as far as it can go.
func (p *pass) Submit(e msg.SubmitEvent) msg.Outcome {
	file := *e.Stores()
	if err := cmp.Or(p.checkQuota(), p.checkNamespace(e.Namespace), apply.Conflict(p.Draft.Reader, &e), p.catalog.Check(file)); err != nil {
		return msg.Outcome{Err: err}
	}
	ref, err := p.takeName(&e)
	if err != nil {
		return msg.Outcome{Err: err}
	}
	objects := p.catalog.Store(file)
	id := p.createWorkflow(ref, &e)
	p.transact(id, func(tx *txn) {
		if e.Copy != nil {
			tx.continueFrom(e.Copy)
		}
		tx.readParameters()
		if strategy := e.Program.Spec.Shutdown; strategy != "" {
			tx.shutDown(structs.Shutdown(strategy))
		}
		tx.visit(tx.top())
	})
	return msg.Outcome{Receipt: structs.Receipt{Workflow: p.Draft.Workflow(id), Objects: objects}}
}

// checkQuota refuses to add a workflow to a state that is full.
func (p *pass) checkQuota() *msg.Error {
	if err := cmp.Or(
		limits.StateSteps.Check("the number of steps of unfinished workflows", p.Cluster.Steps),
		limits.StateBytes.Check("the data of unfinished workflows", p.Cluster.Bytes),
	); err != nil {
		return msg.Errorf(msg.CodeOverloaded, "%v; wait for some to finish, or terminate some", err)
	}
	return nil
}

// checkNamespace refuses the first workflow of a namespace if there are too many others.
func (p *pass) checkNamespace(namespace string) *msg.Error {
	err := limits.Namespaces.Check("the number of namespaces with workflows", p.Draft.Census().Namespaces+1)
	if err == nil || p.Draft.Has(&structs.Tally{Namespace: namespace}) {
		return nil
	}
	return msg.Errorf(msg.CodeTooLarge, "%v; use one of those, or delete all the workflows of one, archived ones too", err)
}

// takeName returns a free name for a new workflow. With Replace, it archives a finished workflow that has the name.
func (p *pass) takeName(e *msg.SubmitEvent) (structs.WorkflowRef, *msg.Error) {
	ref := structs.WorkflowRef{Namespace: e.Namespace, Name: e.Metadata.Name}
	for ref.Name == "" || (e.Metadata.Name == "" && p.Draft.WorkflowByName(ref) != nil) {
		ref.Name = e.Metadata.GeneratedName(p.randomSuffix())
	}
	switch other := p.Draft.WorkflowByName(ref); {
	case other == nil:
		return ref, nil
	case e.Replace && !other.Phase.Finished():
		return ref, msg.Errorf(msg.CodeAlreadyExists, "workflow %s is still %s in namespace %s; stop it first", ref.Name, other.Phase, ref.Namespace)
	case e.Replace:
		if ok := p.Archive(other.ID); ok {
			return ref, nil
		}
	}
	return ref, msg.NameTaken(ref)
}

// randomSuffix returns five characters, from an alphabet without vowels so that they spell nothing.
func (p *pass) randomSuffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	var suffix [5]byte
	for i := range suffix {
		suffix[i] = alphabet[p.Random.IntN(len(alphabet))]
	}
	return string(suffix[:])
}

// createWorkflow stores a new workflow's header, spec and top step.
func (p *pass) createWorkflow(ref structs.WorkflowRef, e *msg.SubmitEvent) structs.WorkflowID {
	p.Cluster.LastWorkflow++
	id, source, templates := p.Cluster.LastWorkflow, e.Program.Spec, p.differingTemplates(e.Templates)
	header := &structs.Workflow{
		ID: id, UID: p.NewUID(), Namespace: ref.Namespace, Name: ref.Name,
		Phase: structs.PhasePending, CreatedAt: p.Now, LastSeq: structs.EntrySeq, Steps: 1, Suspended: isSet(source.Suspend),
		Bytes: len(e.JSON) + len(e.Linked) + structs.ObjectBytes(templates), Indexed: true,
	}
	for _, metadata := range [...]map[string]string{e.Metadata.Labels, e.Metadata.Annotations} {
		for key, value := range metadata {
			header.Bytes += len(key) + len(value)
		}
	}
	if source.Priority != nil {
		header.Priority = *source.Priority
	}
	p.Draft.Put(header)
	p.Draft.Put(lookupRows(header)...)
	p.Draft.Put(&structs.Spec{
		Workflow: id, JSON: e.JSON, Linked: e.Linked, Templates: templates, GenerateName: e.Metadata.GenerateName,
		Labels: maps.Clone(e.Metadata.Labels), Annotations: maps.Clone(e.Metadata.Annotations),
	})
	p.Draft.Put(&structs.Step{
		Workflow: id, Seq: structs.TopSeq, Kind: structs.KindTop, Stage: structs.StageAdmitting, Hidden: true,
		Phase: structs.PhasePending, Children: structs.Children{First: structs.EntrySeq, Width: 1},
	})
	p.account(nil, header, nil)
	p.memos[id] = &eval.Memo{Program: e.Program}
	return id
}

// differingTemplates returns the templates that differ from the stored ones, each with the Version that it stands in for.
func (p *pass) differingTemplates(templates []*structs.Object) (differing []structs.Object) {
	for _, t := range templates {
		stored := cmp.Or(p.Draft.Object(t.Kind, t.Namespace, t.Name), &structs.Object{})
		if !bytes.Equal(stored.JSON, t.JSON) {
			differing = append(differing, structs.Object{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Version: stored.Version, JSON: t.JSON})
		}
	}
	return differing
}

// lookupRows returns the rows by which queries find a workflow.
func lookupRows(header *structs.Workflow) (rows []structs.Row) {
	for _, list := range header.Lists() {
		rows = append(rows, &structs.Listing{Namespace: list, Workflow: header.ID})
	}
	if !header.Archived {
		return append(rows, &structs.Name{Namespace: header.Namespace, Name: header.Name, Workflow: header.ID})
	}
	return append(rows,
		&structs.ArchivedName{Namespace: header.Namespace, Name: header.Name, Workflow: header.ID},
		&structs.ArchivedName{Namespace: header.Namespace, Name: header.UID, Workflow: header.ID})
}

// readParameters resolves the workflow's arguments. If that fails, the workflow ends as Error with no steps.
func (tx *txn) readParameters() {
	if tx.ignoresSpec() {
		return
	}
	stored := new(*tx.Draft.Spec(tx.header.ID))
	tx.Draft.Put(stored)
	earlier := stored.Parameters
	if err := tx.eval().Prepare(stored); err != nil {
		tx.haltWithError(tx.top(), structs.HaltTerminate, err)
	}
	structs.KeepMoments(stored.Parameters, earlier)
}

// openTop makes the workflow Running, and starts its deadline.
func (tx *txn) openTop(top *structs.Step) {
	source := tx.eval().Program.Spec
	tx.header.Phase, tx.header.Message, tx.header.StartedAt = structs.PhaseRunning, "", tx.Now
	if source.Parallelism != nil {
		top.Parallelism = int(*source.Parallelism)
	}
	if seconds := source.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		shortenDeadline(top, tx.Now.Add(eval.Seconds(*seconds)), stepDeadlineMessage)
	}
}

// advanceTop starts the entrypoint, and ends the workflow once that has settled.
func (tx *txn) advanceTop(top *structs.Step) {
	if done := tx.deliverSignals(top); !done {
		return
	}
	idle := tx.startChildren(top, func() bool { return true }, func(int) { tx.start(tx.newChild(top, 0, ""), tx.eval().Program.Entry) })
	if idle && !tx.header.Suspended {
		tx.finishWorkflow(top)
	}
}

// finishWorkflow ends a workflow whose steps have all settled, as soon as its daemons are gone.
func (tx *txn) finishWorkflow(top *structs.Step) {
	if gone := tx.stopDaemons(top); !gone {
		return
	}
	h, entry := tx.header, tx.read(structs.EntrySeq)
	switch {
	case h.Fault != "":
		tx.finish(top, structs.PhaseError, h.Fault)
	case h.Shutdown != "":
		tx.finish(top, structs.PhaseFailed, shutdownMessage(h.Shutdown))
	case top.Halt != nil && (entry == nil || entry.Cut || top.Reset != nil || top.Halt.Mode == structs.HaltTerminate):
		tx.finishHalted(top, top.Halt)
	default:
		tx.finish(top, entry.Phase, entry.Message)
		// A failed exit handler fails a workflow that had succeeded, but a successful one does not undo a failure.
		if exit := tx.exitHandler(entry); exit != nil && exit.Phase.Bad() && !entry.Phase.Bad() {
			top.Phase, top.Message = exit.Phase, exit.Message
		}
	}
	if h.Admitted {
		tx.countWorkflow(-1)
		tx.RecheckQueuedWorkflows()
	}
	top.Signals = nil
	h.Phase, h.Message, h.FinishedAt, h.FinishedIndex = top.Phase, top.Message, tx.Now, tx.Draft.Index()
	tx.setExpiry()
}

func (tx *txn) exitHandler(entry *structs.Step) *structs.Step {
	if entry.Hooks == 0 || !tx.eval().Program.Entry.Hooks[entry.Hooks-1].IsExit() {
		return nil
	}
	return tx.read(entry.HookSeq(entry.Hooks - 1))
}

// enforceByteLimit ends a workflow that has stored too much. It may be over the limit by what one plan adds.
func (tx *txn) enforceByteLimit() {
	if tx.header.Phase.Finished() || tx.header.Chunks > 0 {
		return
	}
	if err := limits.WorkflowBytes.Check("the data of the workflow", tx.header.Bytes); err != nil {
		tx.haltWithError(tx.top(), structs.HaltTerminate, fmt.Errorf("%w; pass large values as artifacts", err))
	}
}
