package lang

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
)

// accepts reports whether a function of type f can be called with count arguments.
func accepts(f reflect.Type, count int) bool {
	return count == f.NumIn() || f.IsVariadic() && count >= f.NumIn()-1
}

// callGo calls f with the values of an expression, converted to the types that f wants.
func callGo(f reflect.Value, args []any) (any, error) {
	t := f.Type()
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		want := t.In(min(i, t.NumIn()-1))
		if t.IsVariadic() && i >= t.NumIn()-1 {
			want = want.Elem()
		}
		var ok bool
		in[i], ok = convert(arg, want)
		if !ok {
			return nil, fmt.Errorf("cannot use %s (%T) as %s", excerpt(fmt.Sprint(arg)), arg, want)
		}
	}
	out := f.Call(in)
	if err, ok := out[len(out)-1].Interface().(error); ok {
		return nil, err
	}
	return out[0].Interface(), nil
}

// convert returns arg as the type that a Go function wants, or false if it cannot be.
func convert(arg any, want reflect.Type) (reflect.Value, bool) {
	v, zero := reflect.ValueOf(arg), reflect.Zero(want)
	switch {
	case arg == nil:
		return zero, want.Kind() == reflect.Interface
	case v.Type().AssignableTo(want):
		return v, true
	case zero.CanInt() && (v.CanInt() || v.CanUint() || v.CanFloat() && isWhole(v.Float())),
		zero.CanFloat() && (v.CanInt() || v.CanFloat()):
		return v.Convert(want), true
	case want == reflect.TypeFor[time.Time]():
		t, ok := asTime(arg)
		return reflect.ValueOf(t), ok
	case want == reflect.TypeFor[map[string]any]() && v.Kind() == reflect.Map:
		m, err := stringKeyed(v, func(value any) (any, error) { return value, nil })
		return reflect.ValueOf(m), err == nil
	}
	return zero, false
}

// isWhole reports whether f is a whole number. JSON makes a float of every number.
func isWhole(f float64) bool {
	return f == math.Trunc(f) && math.Abs(f) < 1<<63
}

// number gives the value of any kind of number, and 0 for all else.
func number(value any) float64 {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat():
		return v.Float()
	}
	return 0
}

// stringKeyed copies a map of any type, passing its values through each.
func stringKeyed(v reflect.Value, each func(any) (any, error)) (map[string]any, error) {
	m := make(map[string]any, v.Len())
	for key, value := range v.Seq2() {
		converted, err := each(value.Interface())
		if err != nil {
			return nil, err
		}
		m[fmt.Sprint(key.Interface())] = converted
	}
	if len(m) < v.Len() {
		return nil, fmt.Errorf("the %d keys of a map are only %d as text", v.Len(), len(m))
	}
	return m, nil
}

// fromJSON decodes a text. As in Argo its numbers are floats, except for the whole ones that a float would round.
func fromJSON(text string) (value any, err error) {
	err = json.Unmarshal([]byte(text), &value)
	if err != nil || !hasLongNumber(text) {
		return value, err
	}
	return exactNumbers(Decode([]byte(text))), nil
}

// hasLongNumber reports whether text has more digits in a row than a float always keeps.
func hasLongNumber(text string) bool {
	const exactDigits = 15
	digits := 0
	for i := 0; i < len(text) && digits <= exactDigits; i++ {
		digits++
		if text[i] < '0' || text[i] > '9' {
			digits = 0
		}
	}
	return digits > exactDigits
}

// exactNumbers replaces each json.Number in value by a float, or by an int if a float would round it.
func exactNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := strconv.Atoi(v.String()); err == nil && (n > 1<<53 || n < -1<<53) {
			return n
		}
		value, _ = v.Float64() // fromJSON has checked that it is in range
	case []any:
		for i := range v {
			v[i] = exactNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = exactNumbers(v[key])
		}
	}
	return value
}

// jsonTree copies a value, giving string keys to the maps that groupBy and fromPairs make.
func jsonTree(value any) (any, error) {
	if list, ok := value.([]any); ok && list != nil {
		copied := make([]any, len(list))
		for i, element := range list {
			var err error
			if copied[i], err = jsonTree(element); err != nil {
				return nil, err
			}
		}
		return copied, nil
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Map {
		return stringKeyed(v, jsonTree)
	}
	return value, nil
}

func compactJSON(value any) (string, error) {
	tree, err := jsonTree(value)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(tree)
	return string(text), err
}

// formatForTag formats the result of an expression as JSON. What JSON writes as a string, such as a time, loses its quotes.
func formatForTag(value any) (string, error) {
	text, err := compactJSON(value)
	if err == nil && text[0] == '"' {
		err = json.Unmarshal([]byte(text), &text)
	}
	return text, err
}
