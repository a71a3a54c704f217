package argo

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/msg"
)

// fields is the parameter ?fields=, which keeps only some dotted paths of a reply. With a leading minus it drops them instead.
type fields struct {
	// paths are relative to the value that is being pruned. An empty path stands for the whole value.
	paths []string
	drop  bool
}

func parseFields(text string) fields {
	text, drop := strings.CutPrefix(text, "-")
	if text == "" {
		return fields{drop: true}
	}
	return fields{paths: strings.Split(text, ","), drop: drop}
}

// within returns the fields below a dotted path.
func (f fields) within(path string) fields {
	inner := fields{drop: f.drop}
	for _, p := range f.paths {
		if below, ok := strings.CutPrefix(p, path+"."); ok {
			inner.paths = append(inner.paths, below)
		} else if p == "" || p == path || strings.HasPrefix(path, p+".") {
			inner.paths = append(inner.paths, "")
		}
	}
	return inner
}

// all reports whether the whole value is kept, and none whether all of it is dropped.
func (f fields) all() bool {
	return f.drop && len(f.paths) == 0 || !f.drop && slices.Contains(f.paths, "")
}

func (f fields) none() bool { return fields{f.paths, !f.drop}.all() }

// depth returns how much of a workflow must be read to supply the fields.
func (f fields) depth() msg.Depth {
	switch {
	case !f.within("status.nodes").none() || !f.within("status.outputs").none() || !f.within("status.synchronization").none():
		return msg.DepthSteps
	case !f.within("spec").none():
		return msg.DepthSpec
	}
	return msg.DepthMetadata
}

// workflow encodes the wanted fields of a workflow. Its metadata and spec always stay, if only as empty objects.
func (f fields) workflow(d *msg.WorkflowDetail) (json.RawMessage, error) {
	if f.within("status.nodes").none() && f.within("status.synchronization").none() {
		d = new(*d)
		d.Steps = nil
	}
	w, err := argoWorkflow(d)
	if err != nil {
		return nil, err
	}
	return f.prune(encoded(w), "metadata", "spec"), nil
}

// prune removes the unwanted fields from a JSON object. An unwanted key in always is emptied instead.
func (f fields) prune(value json.RawMessage, always ...string) json.RawMessage {
	if f.all() {
		return value
	}
	var o object
	if err := json.Unmarshal(value, &o); err != nil {
		return value
	}
	for key, inner := range o {
		switch below := f.within(key); {
		case !below.none():
			o[key] = below.prune(inner)
		case slices.Contains(always, key):
			o[key] = []byte("{}")
		default:
			delete(o, key)
		}
	}
	return encoded(o)
}
