package argo

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

// object is a JSON object whose values stay encoded.
type object map[string]json.RawMessage

// encoded returns the JSON of a value that cannot fail to encode.
func encoded(value any) json.RawMessage {
	var text bytes.Buffer
	_ = wire.NewEncoder(&text).Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

// argoWorkflow is view.Workflow, with a spec that Argo's clients accept.
func argoWorkflow(d *msg.WorkflowDetail) (*api.Workflow, error) {
	w, err := view.Workflow(d)
	if err != nil {
		return nil, err
	}
	if len(w.Spec) == 0 {
		w.Spec = encoded(struct {
			Priority int32 `json:"priority,omitempty"`
		}{d.Header.Priority})
	}
	w.Spec, w.Status.StoredWorkflowTemplateSpec = conform("spec", w.Spec), conform("spec", w.Status.StoredWorkflowTemplateSpec)
	for key, template := range w.Status.StoredTemplates {
		w.Status.StoredTemplates[key] = conform("templates", template)
	}
	return w, nil
}

// argoActionReply is argoWorkflow for the reply of a write. It puts the warnings where the argo CLI shows them.
func argoActionReply(reply *msg.ActionReply) (*api.Workflow, error) {
	w, err := argoWorkflow(reply.Workflow)
	if err == nil && len(reply.Warnings) > 0 {
		w.Status.Conditions = append(w.Status.Conditions, api.Condition{Type: "SpecWarning", Status: "True", Message: joinFaults(reply.Warnings)})
	}
	return w, err
}

// required lists the keys of a spec that conform descends into. For each it has the fields that Argo's schema
// requires and Weir may leave out, with their empty values. Hera refuses a reply without them.
var required = map[string]object{
	"spec": nil, "workflowSpec": nil, "templates": nil, "templateDefaults": nil, "steps": nil, "tasks": nil, "inline": nil,
	"arguments": nil, "inputs": nil, "outputs": nil, "artifacts": nil, "http": nil, "metrics": nil, "prometheus": nil, "synchronization": nil,
	"container": {"image": []byte(`""`)},
	"script":    {"image": []byte(`""`), "source": []byte(`""`)},
	"dag":       {"tasks": []byte(`[]`)},
	"memoize":   {"maxAge": []byte(`""`)},
	"raw":       {"data": []byte(`""`)},
	"headers":   {"value": []byte(`""`)},
	"gauge":     {"realtime": []byte(`false`)},
}

// plurals maps the singular fields of Argo 3 to the lists that replace them. Later clients silently drop the singular ones.
var plurals = map[string]string{"semaphore": "semaphores", "mutex": "mutexes", "schedule": "schedules"}

// conform rewrites the value under a key of a spec to fit Argo's schema, without changing its meaning.
func conform(key string, value json.RawMessage) json.RawMessage {
	defaults, listed := required[key]
	if !listed {
		return value
	}
	var list []json.RawMessage
	if err := json.Unmarshal(value, &list); err == nil {
		for i := range list {
			list[i] = conform(key, list[i])
		}
		return encoded(list)
	}
	var o object
	if err := json.Unmarshal(value, &o); err != nil {
		return value
	}
	for name, inner := range o {
		o[name] = conform(name, inner)
	}
	for name, fallback := range defaults {
		if o[name] == nil && o["valueFrom"] == nil {
			o[name] = fallback
		}
	}
	for one, many := range plurals {
		if single := o[one]; single != nil {
			var others []json.RawMessage
			_ = json.Unmarshal(o[many], &others) // The list may be absent.
			o[many] = encoded(append(others, single))
			delete(o, one)
		}
	}
	return encoded(o)
}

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
