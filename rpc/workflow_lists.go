package rpc

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// filter is a request's checked WorkflowFilter.
type filter struct {
	state.Search
	// passes tests all conditions, and whether the caller may read the workflow.
	passes func(*state.View, *structs.Workflow) bool
}

func (e *endpoints) parseFilter(c caller, namespace string, f msg.WorkflowFilter) (filter, error) {
	for _, phase := range f.Phases {
		if !slices.Contains(structs.WorkflowPhases[:], phase) {
			return filter{}, msg.Errorf(msg.CodeInvalid, "%.80q is not a phase of a workflow: use Pending, Running, Succeeded, Failed or Error", phase)
		}
	}
	labels, err := selector.ParseLabels(f.Selector)
	if err != nil {
		return filter{}, invalid(err)
	}
	search := state.Search{Namespace: namespace, Filter: new(f), Labels: labels.Required()}
	if !c.reads(structs.AllNamespaces) {
		search.Readable = slices.DeleteFunc(slices.Collect(maps.Keys(c.rights)), func(namespace string) bool { return !c.reads(namespace) })
	}
	// The labels that follow from a header are not in the index, but the phases that they stand for are.
	phases := slices.DeleteFunc(slices.Clone(structs.WorkflowPhases[:]), func(phase structs.Phase) bool {
		return !labels.Allow(e.Labels(&structs.Workflow{Phase: phase}, nil))
	})
	for key := range e.Labels(&structs.Workflow{Archived: true}, nil) {
		delete(search.Labels, key)
	}
	if len(f.Phases) == 0 && len(phases) < len(structs.WorkflowPhases) {
		search.Filter.Phases = phases
	}
	return filter{search, func(view *state.View, w *structs.Workflow) bool {
		return c.reads(w.Namespace) && f.PassesName(w.Namespace, w.Name) && w.UID == cmp.Or(f.UID, w.UID) &&
			(len(f.Phases) == 0 || slices.Contains(f.Phases, w.Phase)) &&
			f.Created.Holds(w.CreatedAt) && f.Started.Holds(w.StartedAt) && f.Finished.Holds(w.FinishedAt) &&
			(len(labels) == 0 || labels.Match(e.Labels(w, view.Spec(w.ID))))
	}}, checkListNamespace(namespace)
}

func (e *endpoints) listWorkflows(ctx context.Context, r *msg.WorkflowsRequest) (*msg.Page[msg.ListedWorkflow], error) {
	f, err := e.parseFilter(callerOf(ctx), r.Namespace, r.WorkflowFilter)
	p, after, badPaging := parseNumberedPaging(r.PageOptions)
	if err := cmp.Or(err, badPaging); err != nil {
		return nil, err
	}
	f.Listed, f.Archived = !r.Archived, r.Archived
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
		if !f.passes(view, w) {
			return none, false
		}
		return listItem(view, w), true
	}
	return fillPage(ctx, p, meta, find(ctx, view, f.Search, structs.WorkflowID(after)), position, pick)
}

// find is view.Find, but ends early when ctx does. A filter that has no index may read through a long list.
func find(ctx context.Context, view *state.View, s state.Search, after structs.WorkflowID) iter.Seq[*structs.Workflow] {
	return func(yield func(*structs.Workflow) bool) {
		view.Find(s, after)(func(w *structs.Workflow) bool { return ctx.Err() == nil && yield(w) })
	}
}

// listItem returns a workflow as lists show it, with only the metadata left in its spec.
func listItem(view *state.View, w *structs.Workflow) msg.ListedWorkflow {
	metadata := *view.Spec(w.ID)
	metadata.JSON, metadata.Linked, metadata.Templates, metadata.Parameters, metadata.Retries = nil, nil, nil, nil, nil
	return msg.ListedWorkflow{Header: w, Spec: &metadata}
}

// search lists workflows as Argo does: it picks a page by age, and then sorts that page by when its workflows finished.
// It watches the whole state, since its items can hold steps.
func (e *endpoints) search(ctx context.Context, r *msg.SearchRequest) (*msg.SearchReply, error) {
	f, err := e.parseFilter(callerOf(ctx), r.Namespace, r.WorkflowFilter)
	p, after, badPaging := parseNumberedPaging(r.PageOptions)
	if err := cmp.Or(err, badPaging); err != nil {
		return nil, err
	}
	f.Listed, f.Archived = !r.OnlyArchived, true
	view, meta, err := e.query(ctx, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	reply := &msg.SearchReply{Page: msg.Page[*msg.WorkflowDetail]{QueryMeta: meta}}
	skip, pageBytes := r.Skip, 0
	for w, position := range f.unfinishedFirst(ctx, view, after) {
		if skip > 0 {
			skip--
			continue
		}
		var d *msg.WorkflowDetail
		if !p.isFull(len(reply.Items), pageBytes) {
			if d, err = searchItem(ctx, r, workflowView{view: view, header: w}, pageBytes); err != nil {
				return nil, err
			}
			pageBytes += memory.SizeOf(d)
		}
		if p.isFull(len(reply.Items), pageBytes) {
			reply.Next = cursorAt(numberPosition(after))
			if !r.Count {
				break
			}
			reply.Remaining++
			continue
		}
		reply.Items, after = append(reply.Items, d), position
		if err := memory.Of(ctx).Need(ctx, memory.Copies*pageBytes); err != nil {
			return nil, err
		}
	}
	if len(reply.Items) == 0 && r.UID != "" {
		return reply, evictionOf(view, callerOf(ctx), r)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(reply.Items, func(a, b *msg.WorkflowDetail) int {
		return cmp.Compare(cmp.Or(b.Header.FinishedIndex, math.MaxUint64), cmp.Or(a.Header.FinishedIndex, math.MaxUint64))
	})
	return reply, nil
}

// evictionOf returns the refusal for a search by UID whose workflow has been evicted from a namespace that the caller may read, or else nil.
func evictionOf(view *state.View, c caller, r *msg.SearchRequest) error {
	for t := range state.All[*structs.Tally](view.Reader) {
		if evicted := view.Evicted(structs.WorkflowRef{Namespace: t.Namespace, Name: r.UID}); evicted != nil && c.lists(&r.ListRequest, t.Namespace) {
			return evicted
		}
	}
	return nil
}

// unfinishedFirst yields the matches after a position: the unfinished ones and then the others, each newest first.
// A position is twice the workflow's ID, plus one if it has finished.
func (f filter) unfinishedFirst(ctx context.Context, view *state.View, after uint64) iter.Seq2[*structs.Workflow, uint64] {
	return func(yield func(*structs.Workflow, uint64) bool) {
		from := structs.WorkflowID(after / 2)
		if after%2 == 0 {
			unfinished := f.Search
			unfinished.Archived, unfinished.Filter = false, &msg.WorkflowFilter{Name: f.Filter.Name, UID: f.Filter.UID, Phases: state.UnfinishedPhases}
			for w := range find(ctx, view, unfinished, from) {
				if !w.Phase.Finished() && f.passes(view, w) && !yield(w, 2*uint64(w.ID)) {
					return
				}
			}
			from = 0
		}
		for w := range find(ctx, view, f.Search, from) {
			if w.Phase.Finished() && f.passes(view, w) && !yield(w, 2*uint64(w.ID)+1) {
				return
			}
		}
	}
}

// searchItem returns as much of a workflow as a search asks for. The page so far has a size of pageBytes.
func searchItem(ctx context.Context, r *msg.SearchRequest, f workflowView, pageBytes int) (*msg.WorkflowDetail, error) {
	w := f.header
	d := &msg.WorkflowDetail{Header: w, Spec: listItem(f.view, w).Spec, Index: f.view.IndexOf(w), Large: r.InParts && r.Depth == msg.DepthSteps && isLarge(w)}
	if r.Depth == msg.DepthMetadata || d.Large {
		return d, nil
	}
	if err := f.unpack(ctx); err != nil {
		return nil, err
	}
	if r.Depth == msg.DepthSteps {
		if err := memory.Of(ctx).Need(ctx, memory.Copies*(pageBytes+rowBytes(w))); err != nil {
			return nil, err
		}
		return f.view.Detail(w, true), nil
	}
	stored := f.view.Spec(w.ID)
	d.Spec.JSON, d.Spec.Retries = stored.JSON, stored.Retries
	return d, nil
}

// listLabels lists the label keys of the archived workflows, or one key's values.
func (e *endpoints) listLabels(ctx context.Context, r *msg.LabelsRequest) (*msg.Page[string], error) {
	view, meta, _, err := e.queryList(ctx, &r.ListRequest, structs.ListScope(structs.ArchiveOf(r.Namespace)))
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for t := range state.All[*structs.Tally](view.Reader) {
		if !callerOf(ctx).lists(&r.ListRequest, t.Namespace) {
			continue
		}
		for text := range view.ArchivedLabels(t.Namespace, r.Key) {
			found[text] = true
			if err := cmp.Or(ctx.Err(), CheckLabels(r.Key, len(found))); err != nil {
				return nil, err
			}
		}
		// One workflow of each phase supplies the labels that follow from a header.
		for _, phase := range structs.WorkflowPhases {
			w := state.First(view.Find(state.Search{Namespace: t.Namespace, Archived: true, Filter: &msg.WorkflowFilter{Phases: []structs.Phase{phase}}}, 0))
			if w == nil {
				continue
			}
			for key, value := range e.Labels(w, nil) {
				if r.Key == "" {
					found[key] = true
				} else if key == r.Key {
					found[value] = true
				}
			}
		}
	}
	return &msg.Page[string]{QueryMeta: meta, Items: slices.Sorted(maps.Keys(found))}, nil
}

// CheckLabels refuses to list n label keys, or n values of a key. Argo's routes for them have no pages.
func CheckLabels(key string, n int) error {
	what := "the number of label keys in the archive"
	if key != "" {
		what = "the number of values of the label " + key + " in the archive"
	}
	if err := limits.PageItems.Check(what, n); err != nil {
		return msg.Errorf(msg.CodeTooLarge, "%v; ask for one namespace, or list the workflows with a label selector", err)
	}
	return nil
}
