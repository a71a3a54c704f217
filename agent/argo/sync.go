package argo

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// syncLimit is a semaphore's limit in the requests and replies of /api/v1/sync. It is kept in a ConfigMap's entry or in Weir's own state, which Argo calls the database.
type syncLimit struct {
	// Type is 0 or 1 from the argo CLI, and CONFIGMAP or DATABASE from Hera. The reply repeats it as it was sent.
	Type      json.RawMessage `json:"type,omitempty"`
	Namespace string          `json:"namespace"`
	CmName    string          `json:"cmName,omitempty"`
	Key       string          `json:"key"`
	Limit     int             `json:"limit"`
}

// limitInQuery reads which semaphore a request without a body is about.
func (c *call) limitInQuery() syncLimit {
	l := syncLimit{Namespace: c.namespace(), CmName: c.Query.Get("cmName"), Key: c.pathValue("key")}
	if word := c.Query.Get("type"); word == "0" || word == "1" {
		l.Type = []byte(word)
	} else if word != "" {
		l.Type = encoded(word)
	}
	return l
}

// lockOf returns the kind of a limit's lock, and its name within that kind.
func (c *call) lockOf(l syncLimit) (structs.LockKind, string) {
	kind := strings.ToUpper(string(l.Type))
	if kind == "1" || kind == `"DATABASE"` {
		return structs.LockDatabase, l.Key
	}
	if !slices.Contains([]string{"", "0", "NULL", `"CONFIGMAP"`}, kind) {
		c.Faultf("the type of a limit is CONFIGMAP or DATABASE, not %.80s", l.Type)
	}
	if l.CmName == "" || strings.Contains(l.CmName, "/") {
		c.Faultf("a limit in a ConfigMap needs its name as cmName")
	}
	return structs.LockConfigMap, l.CmName + "/" + l.Key
}

func (c *call) lockRequest(l syncLimit) msg.ObjectRequest {
	kind, name := c.lockOf(l)
	return c.objectRequest(structs.WorkflowRef{Namespace: l.Namespace, Name: structs.LockName(l.Namespace, kind, name)})
}

func setLimit(expect msg.Expectation) func(*call) error {
	return func(c *call) error {
		l := bodyOf[syncLimit](c)
		l.Namespace, l.Key = c.namespace(), cmp.Or(c.pathValue("key"), l.Key)
		if l.Limit <= 0 {
			c.Faultf("the limit must be greater than zero; `weir lock set` pauses a semaphore with 0")
		}
		_, err := write(c, transport.LockSet, &msg.LimitRequest{ObjectRequest: c.lockRequest(l), Limit: l.Limit, Expect: expect})
		return c.Reply(l, err)
	}
}

func deleteLimit(c *call) error {
	_, err := write(c, transport.LockDelete, new(c.lockRequest(c.limitInQuery())))
	return c.Reply(struct{}{}, err)
}

func getLimit(c *call) error {
	l := c.limitInQuery()
	kind, name := c.lockOf(l)
	reply, err := ask(c, transport.LockGet, &msg.LockRequest{NameRequest: msg.NameRequest{Namespace: l.Namespace, Name: string(kind) + "/" + name}, Limit: 1})
	if err != nil {
		return err
	}
	if reply.Lock != nil {
		l.Limit = reply.Lock.Limit
		return c.Reply(l, nil)
	}
	// A ConfigMap's semaphore is a lock only while it is in use.
	if kind == structs.LockConfigMap {
		found, err := ask(c, transport.ConfigMapGet, &msg.ConfigMapRequest{NameRequest: msg.NameRequest{Namespace: l.Namespace, Name: l.CmName}})
		if err != nil {
			return err
		}
		if m := found.ConfigMap; m != nil {
			l.Limit, err = strconv.Atoi(strings.TrimSpace(m.Data[l.Key]))
			if err == nil {
				return c.Reply(l, nil)
			}
		}
	}
	return msg.Errorf(msg.CodeNotFound, "the semaphore %.300s has no limit", structs.LockName(l.Namespace, kind, name))
}
