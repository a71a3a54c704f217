package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Contact is what a server knows of the leader.
type Contact struct {
	// Address is empty if no leader is known.
	Address string
	// Age is the time since the leader was last heard from; zero on the leader itself.
	Age time.Duration
}

// watch is the index of a query's answer in one view, and the channels of which one closes when it may have risen.
type watch struct {
	state.Watch
	// moved closes when the query may have come to mean another object.
	moved <-chan struct{}
}

type watcher func(*state.View) watch

// query is the one way to read the state. It waits as the options ask, and returns the view to answer from
// with that view's index. No reply exists until the wait is over, so none can carry rows of an earlier pass,
// and a parked query and a fresh one cannot differ.
func (e *endpoints) query(ctx context.Context, options msg.QueryOptions, watchOf watcher) (*state.View, msg.QueryMeta, error) {
	var lost <-chan struct{}
	if !options.Stale {
		// Once is enough: every later view is committed, and at least as new as the one confirmed.
		var err error
		lost, err = e.Leader.Confirm(ctx)
		if err != nil {
			return nil, msg.QueryMeta{}, err
		}
	} else if e.Peers.Blank() {
		return nil, msg.QueryMeta{}, errBlank
	}
	var timeout <-chan time.Time
	for over := false; ; {
		view := e.Store.View()
		w := watchOf(view)
		if w.Index > options.Index || over {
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
			over = true
		case <-timeout:
			over = true
		case <-ctx.Done():
			return nil, msg.QueryMeta{}, ctx.Err()
		case <-e.Stopping:
			return nil, msg.QueryMeta{}, errShuttingDown
		case <-lost:
			return nil, msg.QueryMeta{}, msg.Cutf("the server has stopped leading")
		}
	}
}

func watchScope(scope structs.Scope) watcher {
	return func(view *state.View) watch { return watch{Watch: view.Watch(scope)} }
}

// watchLatest follows whichever workflow is the newest of a namespace. That changes with a submission or a return from
// the archive, whose version is above all before it, or with a deletion or a move to the archive, so the larger
// of those two indexes rises either way.
// The list's own index would do too, but every write to an older workflow raises it.
func watchLatest(namespace string) watcher {
	return func(view *state.View) watch {
		w := watch{Watch: view.Watch(structs.ScopeDeletions), moved: view.Watch(structs.ListScope(namespace)).Changed}
		if latest := state.First(view.Workflows(namespace, 0)); latest != nil {
			own := view.Watch(structs.WorkflowScope(namespace, latest.Name))
			w.Index, w.Changed, w.Deleted = max(w.Index, own.Index), own.Changed, w.Changed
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
func (f *workflowView) unpack() (err error) {
	if f.header != nil {
		f.view, err = archive.Whole(f.view, f.header)
	}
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
	return workflowView{view, view.WorkflowByName(ref), meta}, nil
}

func (e *endpoints) queryList(ctx context.Context, r *msg.ListRequest, scope structs.Scope) (*state.View, msg.QueryMeta, paging, error) {
	p, err := parsePaging(r.PageOptions)
	if err := cmp.Or(err, checkListed(r.Namespace)); err != nil {
		return nil, msg.QueryMeta{}, p, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(scope))
	return view, meta, p, err
}

// watchAll follows the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.History.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}

// orArchived is the header that was found, or else that of the name in the archive.
func (f workflowView) orArchived(ref structs.WorkflowRef) *structs.Workflow {
	ref.Archived = true
	return cmp.Or(f.header, f.view.WorkflowByName(ref))
}

// nowhere is the refusal of an action that has looked in the archive, and outside it unless told not to.
func nowhere(ref structs.WorkflowRef) error {
	if ref.Archived {
		return msg.Errorf(msg.CodeNotFound, "archived workflow %.300s not found in namespace %s", ref.Name, ref.Namespace)
	}
	return msg.Errorf(msg.CodeNotFound, "workflow %.300s not found in namespace %s, nor in its archive", ref.Name, ref.Namespace)
}
