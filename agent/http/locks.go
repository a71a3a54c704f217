package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var lockRoutes = []Route{
	route("GET /v1/locks", "listLocks", NeedsRead, listOf(transport.LockList, view.Lock), "List the locks in use, and every database semaphore"),
	route("GET /v1/lock/{name...}", "getLock", NeedsRead, replies(getLock), "Read a lock, with its holders and its queue",
		param("limit", wholeNumber, "The most holders, and the most waiters, to list. Absent or 0, it is 1,000.")),
	route("PUT /v1/lock/{name...}", "setLock", NeedsAdmin, withOptions(setLock), "Set a semaphore's limit"),
	route("DELETE /v1/lock/{name...}", "deleteLock", NeedsAdmin, writeNamed(transport.LockDelete, view.Lock), "Remove a database semaphore that is not in use"),
}

func getLock(c *call) (api.Lock, error) {
	request := &msg.LockRequest{NameRequest: *c.nameRequest(), Limit: c.count("limit")}
	// A full name includes a namespace, and the caller needs its right in that one.
	if namespace, kind, name := structs.SplitLockName(request.Name); kind.Valid() {
		request.Namespace, request.Name = namespace, string(kind)+"/"+name
	}
	reply, err := ask(c, transport.LockGet, request)
	if err != nil {
		return api.Lock{}, err
	}
	if reply.Lock == nil {
		return api.Lock{}, msg.Errorf(msg.CodeNotFound, "no lock %.300s is in use in namespace %s", request.Name, request.Namespace)
	}
	return view.Lock(reply.Lock), nil
}

type lockOptions struct {
	// Limit is the number of permits. Lowering it evicts no holder, and 0 pauses the semaphore.
	Limit *int `json:"limit"`
}

func setLock(c *call, o lockOptions) (api.Lock, error) {
	if o.Limit == nil {
		c.Faultf(`the body must give the limit, as in {"limit": 3}`)
		return api.Lock{}, c.Bad
	}
	return askAs(c, transport.LockSet, &msg.LimitRequest{ObjectRequest: *c.objectRequest(), Limit: *o.Limit}, view.Lock)
}
