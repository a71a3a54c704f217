package validate

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// fact checks the fieldRef or the resourceFieldRef of owner. Package support judges the names in them.
func fact(field *spec.FieldRef, amount *spec.ResourceFieldRef, owner place) {
	if field != nil {
		require(owner.Field("fieldRef"), "fieldRef", "fieldPath", field.FieldPath)
	}
	if amount == nil {
		return
	}
	at := owner.Field("resourceFieldRef")
	require(at, "resourceFieldRef", "resource", amount.Resource)
	if resource, _, err := amount.Target(); err == nil && !lang.HasTag(string(amount.Divisor)) {
		_, err := amount.Unit(resource)
		at.Field("divisor").Check(err)
	}
}

func downwardFiles(p *spec.DownwardProjection, owner place) {
	for i, item := range p.Items {
		at := owner.Field("items").Index(i)
		report(item.Flaws(), at)
		mode(at, "mode", item.Mode)
		exactlyOne(at, "the item", "fieldRef", "resourceFieldRef")
		fact(item.FieldRef, item.ResourceFieldRef, at)
	}
}
