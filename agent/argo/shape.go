package argo

import (
	"bytes"
	"encoding/json"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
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

// conformWorkflow gives a workflow a spec that Argo's clients accept.
func conformWorkflow(w *api.Workflow, header *structs.Workflow) {
	if len(w.Spec) == 0 {
		// The spec was not read, but the clients need one, and their lists show its priority.
		w.Spec = encoded(struct {
			Priority int32 `json:"priority,omitempty"`
		}{header.Priority})
	}
	w.Spec, w.Status.StoredWorkflowTemplateSpec = conform("spec", w.Spec), conform("spec", w.Status.StoredWorkflowTemplateSpec)
	for key, template := range w.Status.StoredTemplates {
		w.Status.StoredTemplates[key] = conform("templates", template)
	}
}

// argoActionReply is the workflow that a write has left. It puts the warnings where the argo CLI shows them.
func argoActionReply(reply *msg.ActionReply) (*api.Workflow, error) {
	w, err := view.Workflow(reply.Workflow)
	if err != nil {
		return nil, err
	}
	conformWorkflow(w, reply.Workflow.Header)
	if len(reply.Warnings) > 0 {
		w.Status.Conditions = append(w.Status.Conditions, api.Condition{Type: "SpecWarning", Status: "True", Message: joinFaults(reply.Warnings)})
	}
	return w, nil
}

// required lists the keys of a spec that conform descends into. For each it has the fields that Argo's schema
// requires and Weir may leave out, with their empty values. Hera, Argo's Python SDK, refuses a reply without them.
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
