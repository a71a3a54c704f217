package rpc

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveWorkflows() {
	serve(e, transport.WorkflowGet, readers, e.getWorkflow)
	serve(e, transport.WorkflowWhy, readers, e.explain)
	serve(e, transport.WorkflowList, listers, e.listWorkflows)
	serve(e, transport.WorkflowSearch, listers, e.search)
}

func (e *endpoints) getWorkflow(ctx context.Context, r *msg.WorkflowRequest) (*msg.WorkflowReply, error) {
	f, err := e.queryWorkflow(ctx, r.WorkflowRef, r.QueryOptions)
	reply := &msg.WorkflowReply{QueryMeta: f.meta}
	if err != nil || f.header == nil {
		return reply, err
	}
	if r.Brief && !r.Steps {
		reply.Workflow = f.view.Detail(f.header, false)
		metadata := *reply.Workflow.Spec
		metadata.JSON, metadata.Linked, metadata.Templates = nil, nil, nil
		reply.Workflow.Spec = &metadata
		return reply, nil
	}
	if err := f.unpack(); err != nil {
		return nil, err
	}
	reply.Workflow = f.view.Detail(f.header, r.Steps)
	return reply, nil
}

// explain says what a workflow waits for. It watches the whole state, since any other workflow may hold that.
func (e *endpoints) explain(ctx context.Context, r *msg.WhyRequest) (*msg.WhyReply, error) {
	view, meta, err := e.queryIn(ctx, r.Namespace, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	reply := &msg.WhyReply{QueryMeta: meta}
	if header := view.WorkflowByName(r.WorkflowRef); header != nil {
		reply.Why = why.Explain(view, header)
	}
	return reply, nil
}

func (e *endpoints) listWorkflows(ctx context.Context, r *msg.WorkflowsRequest) (*msg.Page[msg.ListedWorkflow], error) {
	passes, err := e.filter(callerOf(ctx), &r.WorkflowFilter)
	p, after, badPaging := parseNumberedPaging(r.PageOptions)
	if err := cmp.Or(checkListNamespace(r.Namespace), err, badPaging); err != nil {
		return nil, err
	}
	list := r.Namespace
	if r.Archived {
		list = structs.ArchiveOf(list)
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.ListScope(list)))
	if err != nil {
		return nil, err
	}
	position := func(w *structs.Workflow) string { return numberPosition(w.ID) }
	pick := func(w *structs.Workflow) (none msg.ListedWorkflow, _ bool) {
		if !passes(view, w) {
			return none, false
		}
		return listItem(view, w), true
	}
	return fillPage(p, meta, view.Workflows(list, structs.WorkflowID(after)), position, pick), nil
}

// listItem returns a workflow as lists show it, with only the metadata left in its spec.
func listItem(view *state.View, w *structs.Workflow) msg.ListedWorkflow {
	metadata := *view.Spec(w.ID)
	metadata.JSON, metadata.Linked, metadata.Templates, metadata.Parameters, metadata.Retries = nil, nil, nil, nil, nil
	return msg.ListedWorkflow{Header: w, Spec: &metadata}
}

// A page of a search ends early once its workflows take about searchPageBytes.
const searchPageBytes, bytesPerStep = 8 << 20, 400

// search lists workflows in Argo's order. It watches the whole state, since its items can hold steps.
func (e *endpoints) search(ctx context.Context, r *msg.SearchRequest) (*msg.SearchReply, error) {
	passes, err := e.filter(callerOf(ctx), &r.WorkflowFilter)
	p, badPaging := parsePaging(r.PageOptions)
	if err := cmp.Or(checkListNamespace(r.Namespace), err, badPaging); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	lists := []string{structs.ArchiveOf(r.Namespace), r.Namespace}
	if r.OnlyArchived {
		lists = lists[:1]
	}
	type match struct {
		key    string
		header *structs.Workflow
	}
	var matches []match
	for _, list := range lists {
		for w := range view.Workflows(list, 0) {
			if key := sortKeyOf(w); key > p.after && passes(view, w) {
				matches = append(matches, match{key, w})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return strings.Compare(a.key, b.key) })
	matches = matches[min(max(r.Skip, 0), len(matches)):]

	reply := &msg.SearchReply{Page: msg.Page[*msg.WorkflowDetail]{QueryMeta: meta}}
	pageBytes := 0
	for i, m := range matches {
		if i == p.limit || pageBytes > searchPageBytes {
			reply.Next, reply.Remaining = cursorAt(matches[i-1].key), len(matches)-i
			break
		}
		d := detailAt(r.Depth, view, m.header)
		reply.Items = append(reply.Items, d)
		pageBytes += len(d.Spec.JSON) + len(d.Spec.Linked) + structs.ObjectBytes(d.Spec.Templates) + bytesPerStep*len(d.Steps)
	}
	return reply, nil
}

// sortKeyOf returns a text that sorts unfinished workflows first, newest first, and then the others, the last to finish first.
func sortKeyOf(w *structs.Workflow) string {
	var finished uint64
	if w.Phase.Finished() {
		finished = ^uint64(w.FinishedIndex)
	}
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, finished), ^uint64(w.ID)))
}

// detailAt returns as much of a workflow as depth asks for. It leaves out the steps of one that is packed into the archive's chunks.
func detailAt(depth msg.Depth, view *state.View, w *structs.Workflow) *msg.WorkflowDetail {
	if depth == msg.DepthSteps && w.Chunks == 0 {
		return view.Detail(w, true)
	}
	shown := listItem(view, w).Spec
	if stored := view.Spec(w.ID); depth != msg.DepthMetadata {
		shown.JSON, shown.Retries = stored.JSON, stored.Retries
	}
	return &msg.WorkflowDetail{Header: w, Spec: shown, Index: view.IndexOf(w)}
}

// filter validates a filter, and returns a test for the workflows that pass it and that the caller may read.
func (e *endpoints) filter(c caller, f *msg.WorkflowFilter) (func(*state.View, *structs.Workflow) bool, error) {
	for _, phase := range f.Phases {
		if phase != structs.PhasePending && phase != structs.PhaseRunning && !phase.Completed() {
			return nil, msg.Errorf(msg.CodeInvalid, "%.80q is not a phase of a workflow: use Pending, Running, Succeeded, Failed or Error", phase)
		}
	}
	labels, err := selector.ParseLabels(f.Selector)
	if err != nil {
		return nil, invalid(err)
	}
	return func(view *state.View, w *structs.Workflow) bool {
		return c.reads(w.Namespace) && f.PassesName(w.Namespace, w.Name) && w.UID == cmp.Or(f.UID, w.UID) &&
			(len(f.Phases) == 0 || slices.Contains(f.Phases, w.Phase)) &&
			f.Created.Holds(w.CreatedAt) && f.Started.Holds(w.StartedAt) && f.Finished.Holds(w.FinishedAt) &&
			(len(labels) == 0 || labels.Match(e.Labels(w, view.Spec(w.ID))))
	}, nil
}
