package rpc

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveLocks() {
	serve(e, transport.LockList, listers, e.listLocks)
	serve(e, transport.LockGet, readers, e.getLock)
	serve(e, transport.LockSet, lockAdmins, e.setLock)
	serve(e, transport.LockDelete, lockAdmins, e.deleteLock)
}

// lockAdmins allows the admins of the lock's namespace. That is the first part of a full name, or else the request's namespace.
func lockAdmins[R interface{ Ref() structs.WorkflowRef }](c caller, r R) error {
	if namespace, kind, _ := structs.SplitLockName(r.Ref().Name); kind.Valid() {
		return c.needs(structs.RightAdmin, namespace)
	}
	return admins(c, r.Ref())
}

func (e *endpoints) listLocks(ctx context.Context, r *msg.ListRequest) (*msg.Page[*msg.LockDetail], error) {
	prefix := r.Namespace + "/"
	if r.Namespace == structs.AllNamespaces {
		prefix = ""
	}
	rows := func(view *state.View) iter.Seq[*structs.Lock] { return view.Locks(prefix) }
	c := callerOf(ctx)
	return listByKey(ctx, e, r, structs.ScopeLocks, rows, func(view *state.View, lock *structs.Lock) (*msg.LockDetail, bool) {
		if namespace, _, _ := structs.SplitLockName(lock.Name); !c.reads(namespace) {
			return nil, false
		}
		return why.DescribeLock(view.Reader, lock), true
	})
}

func (e *endpoints) getLock(ctx context.Context, r *msg.LockRequest) (*msg.LockReply, error) {
	p, err := parsePaging(msg.PageOptions{Limit: r.Limit})
	if err := cmp.Or(checkNamespace(r.Namespace), err); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.ScopeLocks))
	if err != nil {
		return nil, err
	}
	reply := &msg.LockReply{QueryMeta: meta}
	lock, err := findLock(view, r.Namespace, r.Name)
	if lock != nil {
		reply.Lock = why.DescribeLockUpTo(view.Reader, lock, p.limit, p.limit)
	}
	return reply, err
}

// findLock looks up a lock by KIND/NAME, or else by any unique end of its name.
func findLock(view *state.View, namespace, name string) (*structs.Lock, error) {
	if _, kind, _ := structs.SplitLockName(namespace + "/" + name); kind.Valid() && strings.Contains(name, "/") {
		return view.Lock(namespace + "/" + name), nil
	}
	full, err := view.LockEndingIn(namespace, name)
	if err != nil {
		return nil, invalid(err)
	}
	return view.Lock(full), nil
}

// setLock answers with the lock's present state, which includes the grants that the new limit has allowed.
func (e *endpoints) setLock(ctx context.Context, r *msg.LimitRequest) (*msg.LockDetail, error) {
	if r.Limit < 0 {
		return nil, msg.Errorf(msg.CodeInvalid, "a limit cannot be negative; 0 pauses the semaphore")
	}
	event := msg.LimitEvent{Namespace: r.Namespace, Lock: r.Name, Limit: r.Limit, Expect: r.Expect}
	receipt, err := e.writeNamed(ctx, &r.ObjectRequest, event)
	if err != nil {
		return nil, err
	}
	view := e.Store.View()
	lock := view.Lock(receipt.Lock.Name)
	if lock == nil {
		// A ConfigMap's semaphore has no row while it is not in use.
		lock = &structs.Lock{Name: receipt.Lock.Name, Limit: receipt.Lock.Limit}
	}
	return why.DescribeLock(view.Reader, lock), nil
}

func (e *endpoints) deleteLock(ctx context.Context, r *msg.ObjectRequest) (*msg.LockDetail, error) {
	receipt, err := e.writeNamed(ctx, r, msg.DeleteLockEvent{Namespace: r.Namespace, Lock: r.Name})
	if err != nil {
		return nil, err
	}
	_, kind, _ := structs.SplitLockName(receipt.Lock.Name)
	return &msg.LockDetail{Name: receipt.Lock.Name, Kind: kind, Limit: receipt.Lock.Limit}, nil
}
