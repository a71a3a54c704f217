package manifest

import (
	"cmp"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
)

// listItems returns the objects of a list, as kubectl and argo print one.
func listItems(at document.Position) (document.Position, bool) {
	if at.IsList() {
		return at, true
	}
	kind, items := at.Field("kind").Text(), at.Field("items")
	if !strings.HasSuffix(kind, "List") && (kind != "" || !items.IsList()) {
		return at, false
	}
	if !items.IsList() {
		items.Errorf("a %s needs a list of items", kind)
	}
	return items, true
}

// kindOf returns an object's kind, going by its list or its fields if it names none, and says whether it can be read.
func kindOf(at document.Position, implied string) (string, bool) {
	kind := cmp.Or(at.Field("kind").Text(), implied)
	switch {
	case kind != "":
		if runs := support.Kind(kind, at.Field("kind")); !runs {
			return "", false
		}
	case at.Field("spec").Exists():
		kind = spec.KindWorkflow
	case at.Field("stringData").Exists():
		kind = spec.KindSecret
	case at.Field("data").Exists():
		kind = spec.KindConfigMap
	default:
		at.Errorf("the document has no kind, and neither a Workflow's spec nor a ConfigMap's data")
		return "", false
	}

	want := spec.CoreVersion
	if strings.Contains(kind, "Workflow") {
		want = spec.ArgoVersion
	}
	if version := at.Field("apiVersion"); version.Text() != "" && version.Text() != want {
		version.Errorf("the apiVersion of a %s is %s, not %q", kind, want, version.Text())
	}
	return kind, true
}

// dropStatus takes the record of an earlier run out of an exported object.
func dropStatus(object document.Position) {
	object.Remove(func(key string, at document.Position) bool {
		if key == "status" {
			at.Key().Warnf("status is ignored: it describes the object where it came from")
		}
		return key == "status"
	})
}
