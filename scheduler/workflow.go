package scheduler

import (
	"fmt"
	"maps"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
)

// submit creates a workflow and takes it as far as it can go.
func (p *pass) submit(event *structs.SubmitEvent) structs.Outcome {
	ref := structs.WorkflowRef{Namespace: event.Namespace, Name: event.Metadata.Name}
	for ref.Name == "" || p.draft.WorkflowByName(ref) != nil {
		if event.Metadata.Name != "" {
			return refuse(structs.CodeAlreadyExists, "workflow %s already exists in namespace %s", ref.Name, ref.Namespace)
		}
		ref.Name = event.Metadata.GeneratedName(p.nameSuffix())
	}
	objects := p.applyConfigMaps(event.ConfigMaps, true)

	p.cluster.LastWorkflow++
	id, source := p.cluster.LastWorkflow, event.Program.Spec
	header := &structs.Workflow{
		ID: id, UID: p.newUID(), Namespace: ref.Namespace, Name: ref.Name,
		Phase: structs.PhasePending, CreatedAt: p.now, LastSeq: structs.EntrySeq, Steps: 1,
	}
	if source.Priority != nil {
		header.Priority = *source.Priority
	}
	p.draft.Put(header)
	for _, row := range lookupRows(header) {
		p.draft.Put(row)
	}
	p.draft.Put(&structs.Spec{
		Workflow: id, JSON: event.JSON, GenerateName: event.Metadata.GenerateName,
		Labels: maps.Clone(event.Metadata.Labels), Annotations: maps.Clone(event.Metadata.Annotations),
	})
	p.draft.Put(&structs.Step{
		Workflow: id, Seq: structs.TopSeq, Kind: structs.KindTop, Stage: structs.StageAdmitting, Hidden: true,
		Phase: structs.PhasePending, Children: structs.Children{First: structs.EntrySeq, Width: 1},
	})
	p.memos[id] = &eval.Memo{Program: event.Program}

	p.change(id, func(r *run) {
		r.readParameters()
		if source.Shutdown != "" {
			r.shutDown(structs.Shutdown(source.Shutdown))
		}
		r.visit(r.step(structs.TopSeq))
	})
	return structs.Outcome{Receipt: structs.Receipt{Workflow: p.draft.Workflow(id), Objects: objects}}
}

// lookupRows are the rows by which queries find a workflow.
func lookupRows(header *structs.Workflow) []structs.Row {
	return []structs.Row{
		&structs.Name{Namespace: header.Namespace, Name: header.Name, Workflow: header.ID},
		&structs.Listing{Namespace: header.Namespace, Workflow: header.ID},
		&structs.Listing{Namespace: structs.AllNamespaces, Workflow: header.ID},
	}
}

// nameSuffix is five characters, from an alphabet without vowels so that they spell nothing.
func (p *pass) nameSuffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	var suffix [5]byte
	for i := range suffix {
		suffix[i] = alphabet[p.random.IntN(len(alphabet))]
	}
	return string(suffix[:])
}

// newUID returns a version 4 UUID.
func (p *pass) newUID() string {
	a, b := p.random.Uint64(), p.random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>50, b&(1<<48-1))
}

// readParameters resolves the workflow's arguments. If that fails, the workflow ends as Error with no steps.
func (r *run) readParameters() {
	if r.wrecked() {
		return
	}
	stored := new(*r.draft.Spec(r.header.ID))
	r.draft.Put(stored)
	if err := r.eval().Prepare(stored); err != nil {
		r.halt(r.step(structs.TopSeq), structs.Halt{Mode: structs.HaltTerminate, Phase: structs.PhaseError, Message: clip(err.Error())})
	}
}

func (r *run) shutDown(strategy structs.Shutdown) {
	if r.header.Shutdown != structs.ShutdownTerminate {
		r.header.Shutdown = strategy
	}
	halt := structs.Halt{Mode: structs.HaltStop, Message: shutdownMessage(strategy)}
	if strategy == structs.ShutdownTerminate {
		halt.Mode = structs.HaltTerminate
	}
	r.halt(r.step(structs.TopSeq), halt)
}

func shutdownMessage(strategy structs.Shutdown) string {
	return fmt.Sprintf("Stopped with strategy '%s'", strategy)
}

// openTop starts the workflow's clock.
func (r *run) openTop(top *structs.Step) {
	source := r.eval().Program.Spec
	r.header.Phase, r.header.StartedAt = structs.PhaseRunning, r.now
	if source.Parallelism != nil {
		top.Parallelism = int(*source.Parallelism)
	}
	if seconds := source.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		limit(top, r.now.Add(eval.Seconds(*seconds)), stepDeadlineMessage)
	}
}

func (r *run) advanceTop(top *structs.Step) {
	if r.startChildren(top, func() bool { return true }, func(int) { r.start(r.newChild(top, 0, ""), r.eval().Program.Entry) }) {
		r.concludeWorkflow(top)
	}
}

// concludeWorkflow ends a workflow whose steps have all settled.
func (r *run) concludeWorkflow(top *structs.Step) {
	entry := r.peek(structs.EntrySeq)
	switch {
	case r.header.Fault != "":
		r.finish(top, structs.PhaseError, r.header.Fault)
	case r.header.Shutdown != "":
		r.finish(top, structs.PhaseFailed, shutdownMessage(r.header.Shutdown))
	case top.Halt != nil && (entry == nil || entry.Cut || top.Halt.Mode == structs.HaltTerminate):
		r.finishHalted(top, top.Halt)
	default:
		r.finish(top, entry.Phase, entry.Message)
		// A failed exit handler spoils a success, but a successful one rescues nothing.
		if exit := r.exitHandler(entry); exit != nil && exit.Phase.Bad() && !entry.Phase.Bad() {
			top.Phase, top.Message = exit.Phase, exit.Message
		}
	}
	r.header.Phase, r.header.Message, r.header.FinishedAt = top.Phase, top.Message, r.now
}

func (r *run) exitHandler(entry *structs.Step) *structs.Step {
	if entry.Hooks == 0 || !r.eval().Program.Entry.Hooks[entry.Hooks-1].IsExit() {
		return nil
	}
	return r.peek(entry.FirstHook + structs.Seq(entry.Hooks-1))
}
