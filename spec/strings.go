package spec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Strings yields every non-empty string and map key in the template, those of its inline templates
// and loop items included, in a fixed order. These are all the strings that can hold a tag.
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
	for token := range r.tokens {
		if s, _ := token.(string); s != "" && !yield(s) {
			return false
		}
	}
	return true
}

// tokens yields the JSON tokens of the value.
func (r Raw) tokens(yield func(json.Token) bool) {
	decoder := json.NewDecoder(bytes.NewReader(r))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil || !yield(token) {
			return
		}
	}
}
