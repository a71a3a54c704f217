package rpc

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
)

func (e *endpoints) listLocks(ctx context.Context, r *structs.ListRequest) (*structs.Page[*structs.LockDetail], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeLocks)
	if err != nil {
		return nil, err
	}
	prefix := r.Namespace + "/"
	if r.Namespace == structs.AllNamespaces {
		prefix = ""
	}
	c := callerOf(ctx)
	describe := func(lock *structs.Lock) (*structs.LockDetail, bool) {
		if namespace, _, _ := structs.SplitLockName(lock.Name); !c.reads(namespace) {
			return nil, false
		}
		return why.DescribeLock(view.Reader, lock), true
	}
	return fillByKey(p, meta, view.Locks(prefix), describe), nil
}

// getLock takes the part of a lock's name that follows the namespace.
func (e *endpoints) getLock(ctx context.Context, r *structs.NameRequest) (*structs.LockReply, error) {
	if err := checkNamespace(r.Namespace); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.ScopeLocks))
	if err != nil {
		return nil, err
	}
	reply := &structs.LockReply{QueryMeta: meta}
	if lock := view.Lock(r.Namespace + "/" + r.Name); lock != nil {
		reply.Lock = why.DescribeLock(view.Reader, lock)
	}
	return reply, nil
}

// setLock answers with the lock as it is now, so with the grants that the new limit has allowed.
func (e *endpoints) setLock(ctx context.Context, r *structs.LimitRequest) (*structs.LockDetail, error) {
	if r.Limit < 0 {
		return nil, structs.Errorf(structs.CodeInvalid, "a limit cannot be negative; 0 pauses the semaphore")
	}
	event := structs.LimitEvent{Namespace: r.Namespace, Lock: r.Name, Limit: r.Limit, Expect: r.Expect}
	receipt, err := e.act(ctx, fmt.Sprint("set lock ", r.Limit, r.Expect), &r.ObjectRequest, event)
	if err != nil {
		return nil, err
	}
	view := e.Store.View()
	lock := view.Lock(receipt.Lock.Name)
	if lock == nil {
		lock = &structs.Lock{Name: receipt.Lock.Name, Limit: receipt.Lock.Limit}
	}
	return why.DescribeLock(view.Reader, lock), nil
}

func (e *endpoints) deleteLock(ctx context.Context, r *structs.ObjectRequest) (*structs.LockDetail, error) {
	receipt, err := e.act(ctx, "delete lock", r, structs.DeleteLockEvent{Namespace: r.Namespace, Lock: r.Name})
	if err != nil {
		return nil, err
	}
	_, kind, _ := structs.SplitLockName(receipt.Lock.Name)
	return &structs.LockDetail{Name: receipt.Lock.Name, Kind: kind, Limit: receipt.Lock.Limit}, nil
}
