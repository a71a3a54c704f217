package argo

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// listCost is about what one item of a list costs the servers. It cannot be measured, since the query's time includes its wait.
const listCost = 5 * time.Microsecond

// listWatcher follows the matching workflows by comparing each window of their list with the one before.
// The list changes whenever a workflow's header does, as when a task is added or succeeds.
type listWatcher struct {
	*watcher
	// seen is the last window, by UID, and newest the highest ID that any window had.
	seen   map[string]msg.ListedWorkflow
	newest structs.WorkflowID
}

// window is the part of a list that a watch follows: the newest page, whatever is new since the last window, and all that is unfinished.
// The older, finished workflows may be a million, and they hardly change.
type window struct {
	items []msg.ListedWorkflow
	index structs.Index
	// Unless the window is the whole list, it lacks finished workflows with IDs below floor, and rest is the cursor at that place.
	floor structs.WorkflowID
	rest  string
}

func (w *listWatcher) watch() error {
	current, err := w.readWindow(0)
	if err != nil {
		return err
	}
	return w.stream(func(out *stream) error {
		w.out = out
		if w.since == 0 {
			if err := w.sendRest(current); err != nil {
				return err
			}
		}
		for {
			begun := time.Now().Add(-listCost * time.Duration(len(current.items)))
			if err := w.sendChanges(current); err != nil {
				return err
			}
			until, end := w.beginThrottle(begun)
			err := cmp.Or(out.Flush(), pause.For(w.Context(), time.Until(until)))
			end()
			if err != nil {
				return err
			}
			if current, err = w.readWindow(current.index); err != nil {
				return err
			}
		}
	})
}

// readPage reads a page of the matching workflows, once the list's index is above index.
func (w *listWatcher) readPage(filter msg.WorkflowFilter, after string, index structs.Index) (*msg.Page[msg.ListedWorkflow], error) {
	request := &msg.WorkflowsRequest{WorkflowFilter: filter}
	request.Namespace, request.After, request.Limit, request.Index = w.selection.namespace, after, limits.PageItems.Max, index
	return ask(w.call, transport.WorkflowList, request)
}

// readWindow waits until the list's index is above index, and then reads the window.
func (w *listWatcher) readWindow(index structs.Index) (read window, _ error) {
	for more := true; more; more = read.rest != "" && w.seen != nil && read.floor > w.newest {
		page, err := w.readPage(w.WorkflowFilter, read.rest, index)
		if err != nil {
			return read, err
		}
		read.items, read.index, read.rest = append(read.items, page.Items...), cmp.Or(read.index, page.Index), page.Next
		index, read.floor = 0, 0
		if read.rest != "" {
			read.floor = read.items[len(read.items)-1].Header.ID
		}
	}
	unfinished := w.WorkflowFilter
	unfinished.Phases = []structs.Phase{structs.PhasePending, structs.PhaseRunning}
	for after := read.rest; after != ""; {
		page, err := w.readPage(unfinished, after, 0)
		if err != nil {
			return read, err
		}
		read.items, after = append(read.items, page.Items...), page.Next
	}
	return read, nil
}

// sendRest sends the workflows outside the first window, for a caller that has none yet.
func (w *listWatcher) sendRest(first window) error {
	inWindow := indexByUID(first.items)
	for after := first.rest; after != ""; {
		page, err := w.readPage(w.WorkflowFilter, after, 0)
		if err != nil {
			return err
		}
		for _, l := range page.Items {
			if _, comesLater := inWindow[l.Header.UID]; comesLater {
				continue
			}
			if err := w.sendListed(added, l.Header); err != nil {
				return err
			}
		}
		after = page.Next
	}
	return nil
}

func indexByUID(list []msg.ListedWorkflow) map[string]msg.ListedWorkflow {
	all := make(map[string]msg.ListedWorkflow, len(list))
	for _, l := range list {
		all[l.Header.UID] = l
	}
	return all
}

// sendChanges sends the events that lead from the last window to the next.
func (w *listWatcher) sendChanges(next window) error {
	current := indexByUID(next.items)
	// Send deletions first, since a new workflow may have taken a deleted one's name.
	for uid, old := range w.seen {
		if _, stays := current[uid]; stays {
			continue
		}
		if err := w.sendDeparture(old, next); err != nil {
			return err
		}
	}
	for _, l := range slices.Backward(next.items) {
		var err error
		if old, wasSeen := w.seen[l.Header.UID]; !wasSeen {
			err = w.sendListed(added, l.Header)
		} else if *old.Header != *l.Header {
			err = w.sendListed(modified, l.Header)
		}
		if err != nil {
			return err
		}
		w.newest = max(w.newest, l.Header.ID)
	}
	w.seen, w.since = current, max(w.since, next.index)
	return nil
}

// sendDeparture sends what has become of a workflow that has left the window. It may have been deleted, or have finished, or only have aged.
func (w *listWatcher) sendDeparture(old msg.ListedWorkflow, next window) error {
	if old.Header.ID < next.floor {
		filter := w.WorkflowFilter
		filter.UID = old.Header.UID
		switch page, err := w.readPage(filter, "", 0); {
		case err != nil:
			return err
		case len(page.Items) > 0 && *page.Items[0].Header == *old.Header:
			return nil
		case len(page.Items) > 0:
			return w.sendListed(modified, page.Items[0].Header)
		}
	}
	return w.send(deleted, &wire.Workflow{Detail: &msg.WorkflowDetail{Header: old.Header, Spec: old.Spec}})
}

// sendListed reads a listed workflow and sends it. It does not add one that is unchanged since the caller's state, since the caller has that already.
func (w *listWatcher) sendListed(event string, header *structs.Workflow) error {
	if event == added && header.Phase.Finished() && header.FinishedIndex <= w.since {
		return nil
	}
	found, err := w.find(header.Ref(), header.UID, w.fields.depth())
	if msg.CodeOf(err) == msg.CodeNotFound {
		return nil
	} else if err != nil {
		return err
	}
	defer found.Close()
	if event == added && found.Detail.Index <= w.since {
		return nil
	}
	return w.send(event, found)
}
