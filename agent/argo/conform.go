package argo

import (
	"bytes"
	"encoding/json"

	"github.com/weirflow/weir/agent/wire"
)

// object is JSON of which only some keys matter.
type object map[string]json.RawMessage

// encoded is for values that cannot fail to encode.
func encoded(value any) json.RawMessage {
	var text bytes.Buffer
	_ = wire.NewEncoder(&text).Encode(value)
	return bytes.TrimSpace(text.Bytes())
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
	if json.Unmarshal(value, &list) == nil {
		for i := range list {
			list[i] = conform(key, list[i])
		}
		return encoded(list)
	}
	var o object
	if json.Unmarshal(value, &o) != nil {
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
