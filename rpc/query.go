package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// watch holds the index of a query's answer in one view. One of its channels closes when that index may have risen.
type watch struct {
	state.Watch
	// moved closes when the query may refer to another object, as @latest does after a submission.
	moved <-chan struct{}
}

// watcher says what a query depends on in a given view.
type watcher func(*state.View) watch

// query serves every blocking read. It waits as the options ask, and returns the view to answer from, with that view's
// index. The caller builds its reply only after the wait, so a parked query and a fresh one cannot differ.
func (e *endpoints) query(ctx context.Context, options msg.QueryOptions, watchOf watcher) (*state.View, msg.QueryMeta, error) {
	var deposed <-chan struct{}
	if !options.Stale {
		// One confirmation is enough: every later view is committed, and at least as new as the confirmed one.
		var err error
		if deposed, err = e.Leader.Confirm(ctx); err != nil {
			return nil, msg.QueryMeta{}, err
		}
	} else if e.Peers.HasNoState() {
		return nil, msg.QueryMeta{}, errNoState
	}
	var timeout <-chan time.Time
	for expired := false; ; {
		view := e.Store.View()
		w := watchOf(view)
		if w.Index > options.Index || expired {
			contact := e.Leader.Contact()
			return view, msg.QueryMeta{Index: w.Index, KnownLeader: contact.Address != "", LastContact: contact.Age}, nil
		}
		if timeout == nil {
			timeout = time.After(min(cmp.Or(options.Wait, limits.DefaultQueryWait), limits.MaxQueryWait) - transport.OriginOf(ctx).Waited)
			if e.Parked != nil {
				e.Parked.Add(1)
				defer e.Parked.Add(-1)
			}
		}
		select {
		case <-w.Changed:
		case <-w.Deleted:
		case <-w.moved:
		case <-w.Replaced:
			expired = true
		case <-timeout:
			expired = true
		case <-ctx.Done():
			return nil, msg.QueryMeta{}, ctx.Err()
		case <-e.Stopping:
			return nil, msg.QueryMeta{}, errShuttingDown
		case <-deposed:
			return nil, msg.QueryMeta{}, msg.Cutf("the server has stopped leading")
		}
	}
}

func watchScope(scope structs.Scope) watcher {
	return func(view *state.View) watch { return watch{Watch: view.Watch(scope)} }
}

// watchLatest watches whichever workflow is the newest of a namespace. Its index is the larger of that workflow's own and that of
// the last deletion. A submission or a return from the archive raises the first, and a deletion or a move to the archive the
// second. The list's index would also work, but every write to an older workflow raises it.
func watchLatest(namespace string) watcher {
	return func(view *state.View) watch {
		w := watch{Watch: view.Watch(structs.ScopeDeletions), moved: view.Watch(structs.ListScope(namespace)).Changed}
		if latest := state.First(view.Workflows(namespace, 0)); latest != nil {
			own := view.Watch(structs.WorkflowScope(namespace, latest.Name))
			w.Index = max(w.Index, own.Index)
			w.Changed, w.Deleted = own.Changed, w.Changed
		}
		return w
	}
}

func watchWorkflow(ref structs.WorkflowRef) watcher {
	if ref.Name == structs.Latest && !ref.Archived {
		return watchLatest(ref.Namespace)
	}
	return watchScope(ref.Scope())
}

// workflowView is the view that answers a query about a workflow. header is nil if there is no such workflow.
type workflowView struct {
	view   *state.View
	header *structs.Workflow
	meta   msg.QueryMeta
}

// unpack adds the rows of an archived workflow to the view. It does nothing for any other workflow, or for none.
func (f *workflowView) unpack(ctx context.Context) (err error) {
	if f.header == nil || f.header.Chunks == 0 {
		return nil
	}
	if err := memory.Of(ctx).Need(ctx, memory.Copies*storedBytes(f.header)); err != nil {
		return err
	}
	f.view, err = archive.Whole(f.view, f.header)
	return err
}

// queryIn is query for a request about one namespace, whose name it checks first.
func (e *endpoints) queryIn(ctx context.Context, namespace string, options msg.QueryOptions, watchOf watcher) (*state.View, msg.QueryMeta, error) {
	if err := checkNamespace(namespace); err != nil {
		return nil, msg.QueryMeta{}, err
	}
	return e.query(ctx, options, watchOf)
}

// queryWorkflow is query for a request about one workflow, which it also looks up.
func (e *endpoints) queryWorkflow(ctx context.Context, ref structs.WorkflowRef, options msg.QueryOptions) (workflowView, error) {
	view, meta, err := e.queryIn(ctx, ref.Namespace, options, watchWorkflow(ref))
	if err != nil {
		return workflowView{}, err
	}
	header, err := findWorkflow(view, meta, ref)
	return workflowView{view, header, meta}, err
}

// findWorkflow returns a header or nil. If the archive lacks the workflow because retention has evicted it, the error says so.
func findWorkflow(view *state.View, meta msg.QueryMeta, ref structs.WorkflowRef) (*structs.Workflow, error) {
	header := view.WorkflowByName(ref)
	if header != nil || !ref.Archived {
		return header, nil
	}
	if evicted := view.Evicted(ref); evicted != nil {
		evicted.Meta = &meta
		return nil, evicted
	}
	return nil, nil
}

// watchAll watches the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.Changes.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}

// orArchived returns the workflow that was found, or else the one of that name in the archive, or else nil.
func (f workflowView) orArchived(ref structs.WorkflowRef) *structs.Workflow {
	ref.Archived = true
	return cmp.Or(f.header, f.view.WorkflowByName(ref))
}

// notFoundAnywhere returns the refusal of an action that has found its workflow neither outside the archive nor in it.
func (e *endpoints) notFoundAnywhere(ref structs.WorkflowRef) error {
	if evicted := e.Store.View().Evicted(ref); evicted != nil {
		return evicted
	}
	if ref.Archived {
		return msg.Errorf(msg.CodeNotFound, "archived workflow %.300s not found in namespace %s", ref.Name, ref.Namespace)
	}
	return msg.Errorf(msg.CodeNotFound, "workflow %.300s not found in namespace %s, nor in its archive", ref.Name, ref.Namespace)
}
