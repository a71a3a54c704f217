package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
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
			begun, event, w.since = time.Now(), modified, d.Index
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
