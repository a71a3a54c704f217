package scheduler

import (
	"bytes"
	"cmp"
	"maps"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Submit creates a workflow and takes it as far as it can go.
func (p *pass) Submit(event msg.SubmitEvent) msg.Outcome {
	if err := p.checkQuota(); err != nil {
		return msg.Outcome{Err: err}
	}
	stores := *event.Stores()
	if err := cmp.Or(apply.Conflict(p.Draft.Reader, &event), p.catalog.CheckLimits(stores)); err != nil {
		return msg.Outcome{Err: err}
	}
	ref := structs.WorkflowRef{Namespace: event.Namespace, Name: event.Metadata.Name}
	if ref.Name == "" {
		for ref.Name == "" || p.Draft.WorkflowByName(ref) != nil {
			ref.Name = event.Metadata.GeneratedName(p.nameSuffix())
		}
	} else if other := p.Draft.WorkflowByName(ref); other != nil {
		if event.Replace && !other.Phase.Finished() {
			return planning.Refuse(msg.CodeAlreadyExists, "workflow %s is still %s in namespace %s; stop it first", ref.Name, other.Phase, ref.Namespace)
		}
		if !event.Replace || !p.Retire(other.ID) {
			return msg.Outcome{Err: msg.NameTaken(ref)}
		}
	}
	objects := p.catalog.Store(stores)
	templates := p.unstored(event.Templates)

	p.Cluster.LastWorkflow++
	id, source := p.Cluster.LastWorkflow, event.Program.Spec
	header := &structs.Workflow{
		ID: id, UID: p.NewUID(), Namespace: ref.Namespace, Name: ref.Name,
		Phase: structs.PhasePending, CreatedAt: p.Now, LastSeq: structs.EntrySeq, Steps: 1, Suspended: isSet(source.Suspend),
		Bytes: len(event.JSON) + len(event.Linked) + structs.ObjectBytes(templates),
	}
	if source.Priority != nil {
		header.Priority = *source.Priority
	}
	p.Draft.Put(header)
	p.account(nil, header)
	for _, row := range lookupRows(header) {
		p.Draft.Put(row)
	}
	p.Draft.Put(&structs.Spec{
		Workflow: id, JSON: event.JSON, Linked: event.Linked, Templates: templates, GenerateName: event.Metadata.GenerateName,
		Labels: maps.Clone(event.Metadata.Labels), Annotations: maps.Clone(event.Metadata.Annotations),
	})
	p.Draft.Put(&structs.Step{
		Workflow: id, Seq: structs.TopSeq, Kind: structs.KindTop, Stage: structs.StageAdmitting, Hidden: true,
		Phase: structs.PhasePending, Children: structs.Children{First: structs.EntrySeq, Width: 1},
	})
	p.memos[id] = &eval.Memo{Program: event.Program}

	p.transact(id, func(tx *txn) {
		if event.Copy != nil {
			tx.adopt(event.Copy)
		}
		tx.readParameters()
		if source.Shutdown != "" {
			tx.shutDown(structs.Shutdown(source.Shutdown))
		}
		tx.visit(tx.edit(structs.TopSeq))
	})
	return msg.Outcome{Receipt: structs.Receipt{Workflow: p.Draft.Workflow(id), Objects: objects}}
}

// unstored returns the templates that differ from the stored ones, each with the Version that it stands in for.
func (p *pass) unstored(templates []*structs.Object) (differing []structs.Object) {
	for _, t := range templates {
		stored := cmp.Or(p.Draft.Object(t.Kind, t.Namespace, t.Name), &structs.Object{})
		if !bytes.Equal(stored.JSON, t.JSON) {
			differing = append(differing, structs.Object{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Version: stored.Version, JSON: t.JSON})
		}
	}
	return differing
}

// lookupRows are the rows by which queries find a workflow.
func lookupRows(header *structs.Workflow) []structs.Row {
	var rows []structs.Row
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

// nameSuffix is five characters, from an alphabet without vowels so that they spell nothing.
func (p *pass) nameSuffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	var suffix [5]byte
	for i := range suffix {
		suffix[i] = alphabet[p.Random.IntN(len(alphabet))]
	}
	return string(suffix[:])
}
