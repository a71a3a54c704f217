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
	for i := range t.NumField() {
		f := t.Field(i)
		if !f.Anonymous {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			fields[key] = Field{f, t.Name()}
			continue
		}
		for key, inner := range FieldsOf(f.Type) {
			inner.Index = append([]int{i}, inner.Index...)
			fields[key] = inner
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
