package argo

import (
	"cmp"
	"sync"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Each message of a watch is a whole workflow, so the watch pauses after it: throttleFactor times as long as the message took, multiplied by
// the number of watches that are pausing. All watches of an agent together thus work for about a twentieth of the time.
const (
	throttleFactor = 19
	minThrottle    = 100 * time.Millisecond
)

const (
	added    = "ADDED"
	modified = "MODIFIED"
	deleted  = "DELETED"
)

// watcher is one request for the events of workflows.
type watcher struct {
	*call
	selection
	fields fields
	// since is the index of the state that the caller already has.
	since structs.Index
	out   *stream
}

// watch streams the events of one workflow if the request names just one, and else those of a list.
func watch(c *call) error {
	w := &watcher{
		call: c, selection: c.selection(c.listNamespace()), fields: parseFields(c.Query.Get("fields")).within("result.object"),
		since: structs.Index(c.number("listOptions.resourceVersion")),
	}
	if w.Name != "" && w.selection.namespace != structs.AllNamespaces && w.Selector == "" {
		return w.watchOne()
	}
	return (&listWatcher{watcher: w}).watch()
}

// send sends an event. The watch may last, so it then gives back the memory for that.
func (w *watcher) send(event string, found *wire.Workflow) error {
	defer w.Memory.Release()
	shown, err := w.fields.workflow(w.call, found)
	if err != nil {
		return err
	}
	return w.out.send(struct {
		Type   string `json:"type"`
		Object any    `json:"object"`
	}{event, shown})
}

// remainsOf returns what a watch keeps of a workflow while it waits, to tell of its deletion. Of a large one that is only the metadata.
func remainsOf(d *msg.WorkflowDetail) *wire.Workflow {
	if memory.SizeOf(d) <= memory.FreeBytes {
		return &wire.Workflow{Detail: d}
	}
	metadata := &structs.Spec{GenerateName: d.Spec.GenerateName, Labels: d.Spec.Labels, Annotations: d.Spec.Annotations}
	return &wire.Workflow{Detail: &msg.WorkflowDetail{Header: d.Header, Spec: metadata, Index: d.Index}}
}

// beginThrottle works out the pause after a message whose preparation began at begun. The caller waits until the returned time, and then calls end.
// A watch holds no memory while it pauses.
func (w *watcher) beginThrottle(begun time.Time) (until time.Time, end func()) {
	w.Memory.Release()
	delay := time.Since(begun) * throttleFactor * time.Duration(w.throttled.Add(1))
	return time.Now().Add(max(delay, minThrottle)), func() { w.throttled.Add(-1) }
}

// watchOne follows a workflow until it is gone. The stream then ends, so that `argo wait` asks again and learns why.
func (w *watcher) watchOne() error {
	begun, depth := time.Now(), w.fields.depth()
	found, err := w.find(structs.WorkflowRef{Namespace: w.selection.namespace, Name: w.Name}, "", depth)
	if err != nil {
		return err
	}
	defer func() { found.Close() }()
	first := found.Detail.Header
	return w.stream(func(out *stream) error {
		w.out = out
		event := added
		if w.since != 0 {
			event = modified
		}
		for {
			if found.Detail.Index > w.since {
				if err := w.send(event, found); err != nil {
					return err
				}
			}
			found.Close()
			found = remainsOf(found.Detail)
			last := found
			if err := cmp.Or(out.Flush(), w.awaitChange(last.Detail, begun)); err != nil {
				return err
			}
			begun = time.Now()
			event, w.since = modified, last.Detail.Index
			found, err = w.find(structs.WorkflowRef{Namespace: first.Namespace, Name: first.Name}, first.UID, depth)
			switch {
			case msg.CodeOf(err) == msg.CodeNotFound:
				return w.send(deleted, last)
			case err != nil:
				return err
			case found.Detail.Header.Archived && !last.Detail.Header.Archived:
				// It may have finished during the same pause, so send its end before its removal.
				if err := w.send(modified, found); err != nil {
					return err
				}
				return w.send(deleted, remainsOf(found.Detail))
			}
		}
	})
}

// awaitChange returns once a workflow has changed and the pause is over. A new phase cuts the pause short, so that an end is never late.
func (w *watcher) awaitChange(sent *msg.WorkflowDetail, begun time.Time) error {
	until, end := w.beginThrottle(begun)
	endThrottle := sync.OnceFunc(end)
	defer endThrottle()
	request := msg.WorkflowRequest{WorkflowRef: sent.Header.Ref(), Brief: true, UnlessLarge: true}
	for changed := false; ; {
		request.Wait = time.Until(until)
		if request.Wait <= 0 {
			endThrottle()
			if changed {
				return nil
			}
			request.Wait = 0 // This asks for the default wait.
		}
		reply, err := ask(w.call, transport.WorkflowGet, new(request))
		if err != nil {
			return err
		}
		switch current := reply.Workflow; {
		case current == nil || current.Header.UID != sent.Header.UID || current.Header.Phase != sent.Header.Phase:
			return nil
		case current.Index > sent.Index:
			changed = true
			// Keep looking for a new phase until the pause is over, but not after every write.
			if err := pause.For(w.Context(), min(minThrottle/2, time.Until(until))); err != nil {
				return err
			}
		}
		request.Index = reply.Index
	}
}
