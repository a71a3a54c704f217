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

// object is JSON of which only some keys matter.
type object map[string]json.RawMessage

// encoded is for values that cannot fail to encode.
func encoded(value any) json.RawMessage {
	var text bytes.Buffer
	_ = wire.NewEncoder(&text).Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

// shape is view.Workflow, with what Argo's clients require of a spec.
func shape(d *msg.WorkflowDetail) (*api.Workflow, error) {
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

// shapeAction puts warnings where the argo CLI shows them.
func shapeAction(reply *msg.ActionReply) (*api.Workflow, error) {
	w, err := shape(reply.Workflow)
	if err == nil && len(reply.Warnings) > 0 {
		w.Status.Conditions = append(w.Status.Conditions, api.Condition{Type: "SpecWarning", Status: "True", Message: joinFaults(reply.Warnings)})
	}
	return w, err
}

// required has, by their own key, the objects of a spec that conform must reach, and the keys that Argo's schema requires
// of each although Weir leaves them out. Hera refuses a reply without them.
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

// plurals are the lists that replace the spellings of Argo 3, which its later clients would drop without a word.
var plurals = map[string]string{"semaphore": "semaphores", "mutex": "mutexes", "schedule": "schedules"}

// conform makes the value under a key of a spec fit Argo's schema, without changing its meaning.
func conform(key string, value json.RawMessage) json.RawMessage {
	defaults, matters := required[key]
	if !matters {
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
			_ = json.Unmarshal(o[many], &others) // There may be none.
			o[many] = encoded(append(others, single))
			delete(o, one)
		}
	}
	return encoded(o)
}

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
