package argo

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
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

// workflow returns the wanted fields of a workflow, for wire.WriteJSON. Its metadata and spec always stay, if only as empty objects.
func (f fields) workflow(c *call, found *wire.Workflow) (any, error) {
	w, nodes, err := c.Show(found)
	if err != nil {
		return nil, err
	}
	conformWorkflow(w, found.Detail.Header)
	if f.all() {
		return found.Whole(w, nodes), nil
	}
	// The nodes and the outputs may repeat one long value many times, so they are pruned without being encoded first.
	// A map is written in the order of its keys, which is also the order in which these two arrive.
	large := map[string]any{}
	if wanted := f.within("status.nodes"); nodes != nil && !wanted.none() {
		large["nodes"] = wanted.nodes(nodes)
	}
	if wanted := f.within("status.outputs"); w.Status.Outputs != nil && !wanted.none() {
		large["outputs"] = wanted.outputs(found, *w.Status.Outputs)
	}
	w.Status.Outputs = nil
	pruned := f.prune(encoded(w), "metadata", "spec")
	if len(large) == 0 {
		return pruned, nil
	}
	whole := members(pruned)
	status := members(whole["status"].(json.RawMessage))
	maps.Copy(status, large)
	whole["status"] = status
	return whole, nil
}

// members splits a JSON object that Weir has encoded. Each value is a json.RawMessage.
func members(value json.RawMessage) map[string]any {
	var o object
	_ = json.Unmarshal(value, &o)
	all := make(map[string]any, len(o))
	for name, inner := range o {
		all[name] = inner
	}
	return all
}

func (f fields) nodes(nodes view.Nodes) wire.Object {
	return func(add func(string, any) error) error {
		return nodes(func(n *api.NodeStatus) error {
			switch wanted := f.within(n.ID); {
			case wanted.all():
				return add(n.ID, n)
			case wanted.none():
				return nil
			default:
				return add(n.ID, wanted.prune(encoded(n)))
			}
		})
	}
}

func (f fields) outputs(found *wire.Workflow, o api.Outputs) any {
	if f.within("artifacts").none() {
		o.Artifacts = nil
	}
	if f.within("parameters").none() {
		o.Parameters = nil
		return o
	}
	return found.Outputs(&o)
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
