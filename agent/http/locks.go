package http

import (
	"cmp"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

type lockOptions struct {
	// Limit is the number of permits. A lower one evicts nobody, and 0 pauses.
	Limit *int `json:"limit"`
}

func getLock(c *call) error {
	request := &msg.LockRequest{NameRequest: *c.nameRequest(), Limit: c.count("limit")}
	// A full name has its own namespace, which is the one that needs the right.
	if namespace, kind, name := structs.SplitLockName(request.Name); kind.Valid() {
		request.Namespace, request.Name = namespace, string(kind)+"/"+name
	}
	reply, err := ask(c, transport.LockGet, request)
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.Lock == nil {
		return msg.Errorf(msg.CodeNotFound, "no lock %.300s is in use in namespace %s", request.Name, request.Namespace)
	}
	return c.Reply(view.Lock(reply.Lock))
}

func setLock(c *call) error {
	o := optionsOf[lockOptions](c)
	if o.Limit == nil {
		return cmp.Or(c.Bad, error(msg.Errorf(msg.CodeInvalid, `the body must give the limit, as in {"limit": 3}`)))
	}
	lock, err := ask(c, transport.LockSet, &msg.LimitRequest{ObjectRequest: *c.objectRequest(), Limit: *o.Limit})
	if err != nil {
		return err
	}
	return c.Reply(view.Lock(lock))
}

func deleteLock(c *call) error {
	lock, err := ask(c, transport.LockDelete, c.objectRequest())
	if err != nil {
		return err
	}
	return c.Reply(view.Lock(lock))
}
