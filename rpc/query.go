package rpc

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Contact is what a server knows about the leader.
type Contact struct {
	// Address is empty if no leader is known.
	Address string
	// Age is the time since the leader was last heard from; zero on the leader itself.
	Age time.Duration
}

// watch is the index of a query's answer in one view, with channels of which one closes when that index may have risen.
type watch struct {
	state.Watch
	// moved closes when the query may refer to another object, as @latest does after a submission.
	moved <-chan struct{}
}

// watcher says what a query depends on in a given view.
type watcher func(*state.View) watch

// query is the only way to read the state. It waits as the options ask, and returns the view to answer from, with that view's
// index. The caller builds its reply only after the wait, so a parked query and a fresh one cannot differ.
func (e *endpoints) query(ctx context.Context, options msg.QueryOptions, watchOf watcher) (*state.View, msg.QueryMeta, error) {
	var lost <-chan struct{}
	if !options.Stale {
		// One confirmation is enough: every later view is committed, and at least as new as the confirmed one.
		var err error
		lost, err = e.Leader.Confirm(ctx)
		if err != nil {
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
		case <-lost:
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

// queryList is query for a page of a list, whose options it checks first.
func (e *endpoints) queryList(ctx context.Context, r *msg.ListRequest, scope structs.Scope) (*state.View, msg.QueryMeta, paging, error) {
	p, err := parsePaging(r.PageOptions)
	if err := cmp.Or(err, checkListNamespace(r.Namespace)); err != nil {
		return nil, msg.QueryMeta{}, p, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(scope))
	return view, meta, p, err
}

// watchAll watches the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.History.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}

// orArchived returns the header that was found, or else the one of that name in the archive.
func (f workflowView) orArchived(ref structs.WorkflowRef) *structs.Workflow {
	ref.Archived = true
	return cmp.Or(f.header, f.view.WorkflowByName(ref))
}

// notFoundAnywhere returns the refusal of an action that has found its workflow neither outside the archive nor in it.
func notFoundAnywhere(ref structs.WorkflowRef) error {
	if ref.Archived {
		return msg.Errorf(msg.CodeNotFound, "archived workflow %.300s not found in namespace %s", ref.Name, ref.Namespace)
	}
	return msg.Errorf(msg.CodeNotFound, "workflow %.300s not found in namespace %s, nor in its archive", ref.Name, ref.Namespace)
}

// A cursor encodes the position of a page's last item, which is a row's key or a number. A
// checksum follows the position, since almost any text would pass for one.
var cursorEncoding = base64.RawURLEncoding

const badCursor = "%.80q is not a cursor of this list"

func cursorAt(position string) string {
	data := []byte(position)
	return cursorEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// positionOf undoes cursorAt. The empty cursor is valid, and stands for the start of the list.
func positionOf(cursor string) (position string, ok bool) {
	data, err := cursorEncoding.DecodeString(cursor)
	if err != nil || len(data) <= crc32.Size {
		return "", cursor == ""
	}
	position = string(data[:len(data)-crc32.Size])
	return position, cursorAt(position) == cursor
}

// paging is a request's checked PageOptions.
type paging struct {
	after string
	limit int
}

func parsePaging(options msg.PageOptions) (paging, error) {
	after, ok := positionOf(options.After)
	if !ok {
		return paging{}, msg.Errorf(msg.CodeInvalid, badCursor, options.After)
	}
	if options.Limit < 0 {
		return paging{}, msg.Errorf(msg.CodeInvalid, "the limit of a page cannot be negative")
	}
	return paging{after: after, limit: cmp.Or(options.Limit, limits.DefaultPageItems)}, invalid(limits.PageItems.Check("the page", options.Limit))
}

// parseNumberedPaging is parsePaging for a list in the order of numbers. It also returns the last number of the previous page, or zero.
func parseNumberedPaging(options msg.PageOptions) (paging, uint64, error) {
	p, err := parsePaging(options)
	if err != nil || p.after == "" {
		return p, 0, err
	}
	after, length := binary.Uvarint([]byte(p.after))
	if length != len(p.after) {
		return p, 0, msg.Errorf(msg.CodeInvalid, badCursor, options.After)
	}
	return p, after, nil
}

func numberPosition[N ~uint64](n N) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// fillPage makes a page of the first rows that pick accepts. It sets Next only if there is a further one.
func fillPage[Row, Item any](p paging, meta msg.QueryMeta, rows iter.Seq[Row], position func(Row) string, pick func(Row) (Item, bool)) *msg.Page[Item] {
	page := &msg.Page[Item]{QueryMeta: meta}
	var last Row
	for row := range rows {
		item, ok := pick(row)
		if !ok {
			continue
		}
		if len(page.Items) == p.limit {
			page.Next = cursorAt(position(last))
			break
		}
		page.Items = append(page.Items, item)
		last = row
	}
	return page
}

// listByKey answers with a page of a small table. It walks over the rows up to the cursor, and lists the later ones that pick accepts.
func listByKey[Row structs.Row, Item any](ctx context.Context, e *endpoints, r *msg.ListRequest, scope structs.Scope,
	rows func(*state.View) iter.Seq[Row], pick func(*state.View, Row) (Item, bool),
) (*msg.Page[Item], error) {
	view, meta, p, err := e.queryList(ctx, r, scope)
	if err != nil {
		return nil, err
	}
	return fillPage(p, meta, rows(view), Row.Key, func(row Row) (none Item, _ bool) {
		if row.Key() <= p.after {
			return none, false
		}
		return pick(view, row)
	}), nil
}

func allRows[Row structs.Row](view *state.View) iter.Seq[Row] { return state.All[Row](view.Reader) }
