package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Each message is a whole workflow, so a watch rests after it: restFactor times as long as the message took, and that again for
// each other watch that rests. All watches of an agent together thus work for about a twentieth of the time, whatever they follow.
const (
	restFactor = 19
	leastRest  = 100 * time.Millisecond
)

// The types of event.
const (
	added    = "ADDED"
	modified = "MODIFIED"
	deleted  = "DELETED"
)

// watcher is one request for events.
type watcher struct {
	*call
	selection
	fields fields
	// since is the index up to which the caller knows the state.
	since structs.Index
	out   *stream
}

func watch(c *call) error {
	w := &watcher{
		call: c, selection: c.selection(c.listed()), fields: parseFields(c.Query.Get("fields")).within("result.object"),
		since: structs.Index(c.number("listOptions.resourceVersion")),
	}
	if w.Name != "" && w.selection.namespace != structs.AllNamespaces && w.Selector == "" {
		return w.watchOne()
	}
	return w.watchAll()
}

func (w *watcher) send(event string, d *msg.WorkflowDetail) error {
	shown, err := w.fields.workflow(d)
	if err != nil {
		return err
	}
	return w.out.send(json.RawMessage(fmt.Appendf(nil, `{"type":%q,"object":%s}`, event, shown)))
}

// restAfter returns when the rest ends that follows work begun at some time. end must be called once it is over.
func (w *watcher) restAfter(begun time.Time) (until time.Time, end func()) {
	rest := time.Since(begun) * restFactor * time.Duration(w.resting.Add(1))
	return time.Now().Add(max(rest, leastRest)), func() { w.resting.Add(-1) }
}

// watchOne follows a workflow until it is gone. The stream then ends, so that `argo wait` asks again and learns why.
func (w *watcher) watchOne() error {
	begun, depth := time.Now(), w.fields.depth()
	d, err := w.find(structs.WorkflowRef{Namespace: w.selection.namespace, Name: w.Name}, "", depth)
	if err != nil {
		return err
	}
	ref, uid := structs.WorkflowRef{Namespace: d.Header.Namespace, Name: d.Header.Name}, d.Header.UID
	return w.stream(func(out *stream) error {
		w.out = out
		event := added
		if w.since != 0 {
			event = modified
		}
		for {
			if d.Index > w.since {
				if err := w.send(event, d); err != nil {
					return err
				}
			}
			if err := cmp.Or(out.Flush(), w.await(d, begun)); err != nil {
				return err
			}
			begun = time.Now()
			event, w.since = modified, d.Index
			next, err := w.find(ref, uid, depth)
			switch {
			case msg.CodeOf(err) == msg.CodeNotFound:
				return w.send(deleted, d)
			case err != nil:
				return err
			case next.Header.Archived && !d.Header.Archived:
				// It may have finished within the same rest.
				return cmp.Or(w.send(modified, next), w.send(deleted, next))
			}
			d = next
		}
	})
}

// await returns once a workflow has changed and the watch has rested. A new phase cuts the rest short, so that an end is never late.
func (w *watcher) await(sent *msg.WorkflowDetail, begun time.Time) error {
	until, end := w.restAfter(begun)
	rested := sync.OnceFunc(end)
	defer rested()
	request := msg.WorkflowRequest{WorkflowRef: sent.Header.Ref(), Brief: true}
	for changed := false; ; {
		request.Wait = time.Until(until)
		if request.Wait <= 0 {
			rested()
			if changed {
				return nil
			}
			request.Wait = 0
		}
		reply, err := ask(w.call, transport.WorkflowGet, new(request))
		if err != nil {
			return err
		}
		switch now := reply.Workflow; {
		case now == nil || now.Header.UID != sent.Header.UID || now.Header.Phase != sent.Header.Phase:
			return nil
		case now.Index > sent.Index:
			changed = true
			if err := pause.For(w.Context(), min(leastRest/2, time.Until(until))); err != nil {
				return err
			}
		}
		request.Index = reply.Index
	}
}

// listCost is about what one item of a list costs the servers. It cannot be timed, since the query also waits.
const listCost = 5 * time.Microsecond

// known is the workflows as the caller has seen them, by UID.
type known map[string]msg.ListedWorkflow

// watchAll compares each list of the matching workflows with the one before. A list changes with a workflow's header,
// as when a task is added or has succeeded.
func (w *watcher) watchAll() error {
	request := msg.WorkflowsRequest{WorkflowFilter: w.WorkflowFilter}
	request.Namespace = w.selection.namespace
	list, index, err := w.listAll(request)
	if err != nil {
		return err
	}
	seen, err := w.seenAlready(list)
	if err != nil {
		return err
	}
	return w.stream(func(out *stream) error {
		for w.out = out; ; {
			begun := time.Now().Add(-listCost * time.Duration(len(list)))
			seen, err = w.sendChanges(seen, list)
			if err != nil {
				return err
			}
			until, end := w.restAfter(begun)
			err := cmp.Or(out.Flush(), pause.For(w.Context(), time.Until(until)))
			end()
			if err != nil {
				return err
			}
			request.Index = index
			list, index, err = w.listAll(request)
			if err != nil {
				return err
			}
		}
	})
}

// seenAlready returns those of a list that have not changed since the caller's version.
func (w *watcher) seenAlready(list []msg.ListedWorkflow) (known, error) {
	all, seen := byUID(list), known{}
	request := msg.SearchRequest{WorkflowFilter: w.WorkflowFilter}
	request.Namespace, request.Limit = w.selection.namespace, limits.PageItems.Max
	for more := w.since != 0; more; more = request.After != "" {
		page, err := ask(w.call, transport.WorkflowSearch, new(request))
		if err != nil {
			return nil, err
		}
		for _, d := range page.Items {
			if l, listed := all[d.Header.UID]; listed && d.Index <= w.since {
				seen[d.Header.UID] = l
			}
		}
		request.After = page.Next
	}
	return seen, nil
}

func byUID(list []msg.ListedWorkflow) known {
	all := make(known, len(list))
	for _, l := range list {
		all[l.Header.UID] = l
	}
	return all
}

// sendChanges sends the events that lead from what was seen to a list.
func (w *watcher) sendChanges(seen known, list []msg.ListedWorkflow) (known, error) {
	now := byUID(list)
	// A name may have passed to a new workflow, so those that are gone come first.
	for uid, l := range seen {
		if _, stays := now[uid]; !stays {
			if err := w.send(deleted, &msg.WorkflowDetail{Header: l.Header, Spec: l.Spec}); err != nil {
				return nil, err
			}
		}
	}
	for _, l := range slices.Backward(list) {
		old, wasSeen := seen[l.Header.UID]
		if wasSeen && *old.Header == *l.Header {
			continue
		}
		event := added
		if wasSeen {
			event = modified
		}
		d, err := w.find(l.Header.Ref(), l.Header.UID, w.fields.depth())
		if err == nil {
			err = w.send(event, d)
		}
		if err != nil && msg.CodeOf(err) != msg.CodeNotFound {
			return nil, err
		}
	}
	return now, nil
}
