package memory

import (
	"bytes"
	"encoding/json"
	"reflect"
	"sync"

	"github.com/weirflow/weir/structs"
)

const (
	// Copies is how often a message is in memory at once, at worst: as rows, as bytes, and converted for its next reader.
	Copies = 3
	// SpecCopies is the same for a spec's JSON, which is also decoded and compiled.
	SpecCopies = 12
	// StepBytes is about the size of a step's row, without any long text.
	StepBytes = 1 << 10
)

// SpecBytes estimates the memory to decode and compile a spec's JSON. Each template gets a copy of the templateDefaults.
func SpecBytes(source []byte) int {
	const forCopiedField = 64
	var s struct {
		TemplateDefaults json.RawMessage
		Templates        []struct{}
	}
	if bytes.Contains(source, []byte(`"templateDefaults":`)) {
		_ = json.Unmarshal(source, &s) // Compiling reports any fault.
	}
	return SpecCopies*len(source) + forCopiedField*bytes.Count(s.TemplateDefaults, []byte(`":`))*len(s.Templates)
}

// SizeOf estimates the bytes that a message refers to. Like an encoder, it counts a shared value for each use, and skips unexported fields.
func SizeOf(message any) int { return behind(reflect.ValueOf(message)) }

// behind returns the size of all that v points to.
func behind(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return 0
		}
		// Steps are by far the most common rows, and walking one's fields would take as long as encoding it.
		if step, ok := reflect.TypeAssert[*structs.Step](v); ok {
			return StepBytes + step.TextBytes()
		}
		return int(v.Elem().Type().Size()) + behind(v.Elem())
	case reflect.Slice:
		if v.Len() == 0 {
			return 0
		}
		item := v.Type().Elem()
		if !isScalar(item) {
			for i := range v.Len() {
				n += behind(v.Index(i))
			}
		}
		return n + v.Len()*int(item.Size())
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			n += int(v.Type().Key().Size()+v.Type().Elem().Size()) + behind(entries.Key()) + behind(entries.Value())
		}
	case reflect.Struct:
		for _, i := range compoundFields(v.Type()) {
			n += behind(v.Field(i))
		}
	}
	return n
}

func isScalar(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 }

var fieldsByType sync.Map

// compoundFields lists the fields of a struct that may point to something. Most fields of a row do not.
func compoundFields(t reflect.Type) (indexes []int) {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]int)
	}
	for i := range t.NumField() {
		if field := t.Field(i); field.IsExported() && !isScalar(field.Type) {
			indexes = append(indexes, i)
		}
	}
	fieldsByType.Store(t, indexes)
	return indexes
}
