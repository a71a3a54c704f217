package apply

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Uses finds the ConfigMap entries that one file refers to: the values that its workflows read, and the semaphores' limits of any of its objects.
func Uses(submissions []msg.SubmitEvent) structs.EntryUses {
	workflows, objects := finder{namespace: submissions[0].Namespace}, finder{namespace: submissions[0].Namespace}
	for _, e := range submissions {
		workflows.search((&structs.Spec{JSON: e.JSON, Linked: e.Linked}).Source())
	}
	for _, o := range submissions[0].Objects {
		objects.search(o.JSON)
	}
	return structs.EntryUses{Limits: append(workflows.Limits, objects.Limits...), Values: workflows.Values}
}

// finder searches specs as JSON, since references to ConfigMaps have the same few shapes wherever they stand.
type finder struct {
	structs.EntryUses
	namespace string
}

func (f *finder) search(specJSON []byte) {
	var tree any
	_ = json.Unmarshal(specJSON, &tree) // It was written from a spec.
	f.walk("", tree)
}

// walk searches a value. field is the key that it stands under, or that its list does.
func (f *finder) walk(field string, value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			f.walk(field, item)
		}
	case map[string]any:
		f.object(field, v)
	case string:
		// A patch cannot be parsed before its tags are replaced, so one that refers to a ConfigMap may read any.
		if field == "podSpecPatch" && strings.Contains(v, "configMap") {
			f.Values = append(f.Values, structs.EntryRef{Namespace: f.namespace, Name: "{{any}}"})
		}
	}
}

func (f *finder) object(field string, members map[string]any) {
	switch field {
	case "semaphore", "semaphores":
		if ref, ok := members["configMapKeyRef"].(map[string]any); ok {
			f.Limits = append(f.Limits, entryRef(cmp.Or(text(members, "namespace"), f.namespace), ref))
		}
	case "configMapKeyRef", "configMapRef", "configMap":
		f.Values = append(f.Values, entryRef(f.namespace, members))
	case "memoize":
		// A memoize's ConfigMap is a cache, and its entries do not come from the file.
	default:
		for key, member := range members {
			f.walk(key, member)
		}
	}
}

func entryRef(namespace string, ref map[string]any) structs.EntryRef {
	return structs.EntryRef{Namespace: namespace, Name: text(ref, "name"), Key: text(ref, "key")}
}

func text(members map[string]any, key string) string {
	s, _ := members[key].(string)
	return s
}
