package argo

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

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
		event := added
		if old, met := seen[l.Header.UID]; met && *old.Header == *l.Header {
			continue
		} else if met {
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
