package argo

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/msg"
)

// fields is the parameter that keeps only some dotted paths of a reply, or drops them.
type fields struct {
	// paths are those below the present place. An empty one stands for all of it.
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

func (f fields) all() bool {
	return f.drop && len(f.paths) == 0 || !f.drop && slices.Contains(f.paths, "")
}
func (f fields) none() bool { return fields{f.paths, !f.drop}.all() }

// depth says how much of a workflow must be read.
func (f fields) depth() msg.Depth {
	switch {
	case !f.within("status.nodes").none() || !f.within("status.outputs").none() || !f.within("status.synchronization").none():
		return msg.DepthSteps
	case !f.within("spec").none():
		return msg.DepthSpec
	}
	return msg.DepthMetadata
}

// workflow shapes a workflow, which keeps its metadata and spec at least as empty objects.
func (f fields) workflow(d *msg.WorkflowDetail) (json.RawMessage, error) {
	if f.within("status.nodes").none() && f.within("status.synchronization").none() {
		d = new(*d)
		d.Steps = nil
	}
	w, err := shape(d)
	if err != nil {
		return nil, err
	}
	return f.prune(encoded(w), "metadata", "spec"), nil
}

func (f fields) prune(value json.RawMessage, always ...string) json.RawMessage {
	var o object
	if f.all() || json.Unmarshal(value, &o) != nil {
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
