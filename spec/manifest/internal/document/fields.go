package document

import (
	"reflect"
	"strings"
	"sync"
)

// Fields are the fields of a struct by their JSON keys, those of embedded structs included.
type Fields map[string]Field

// Field is a field of one of package spec's types.
type Field struct {
	reflect.StructField
	Owner string // the name of the type that declares it
}

var fieldCache sync.Map

// FieldsOf returns the fields of a struct type. The caller must not change them.
func FieldsOf(t reflect.Type) Fields {
	cached, _ := fieldCache.Load(t)
	if fields, ok := cached.(Fields); ok {
		return fields
	}
	fields := Fields{}
	for _, f := range reflect.VisibleFields(t) {
		if !f.Anonymous {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			owner := t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
			fields[key] = Field{f, owner.Name()}
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
