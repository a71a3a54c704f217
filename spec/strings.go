package spec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Strings yields every non-empty string and map key in the template, those of its inline templates
// and loop items included, in a fixed order. These are the places where a tag can be.
func (t *Template) Strings(yield func(string) bool) {
	walkStrings(reflect.ValueOf(t), yield)
}

func walkStrings(v reflect.Value, yield func(string) bool) bool {
	switch v.Kind() {
	case reflect.String:
		return v.Len() == 0 || yield(v.String())
	case reflect.Pointer:
		return v.IsNil() || walkStrings(v.Elem(), yield)
	case reflect.Struct:
		for i := range v.NumField() {
			if !walkStrings(v.Field(i), yield) {
				return false
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, k := range keys {
			if !walkStrings(k, yield) || !walkStrings(v.MapIndex(k), yield) {
				return false
			}
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[Raw]() {
			return Raw(v.Bytes()).strings(yield)
		}
		for i := range v.Len() {
			if !walkStrings(v.Index(i), yield) {
				return false
			}
		}
	default:
	}
	return true
}

func (r Raw) strings(yield func(string) bool) bool {
	if bytes.IndexByte(r, '"') < 0 {
		return true
	}
	tokens := json.NewDecoder(bytes.NewReader(r))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err != nil {
			return true
		}
		if s, _ := token.(string); s != "" && !yield(s) {
			return false
		}
	}
}
