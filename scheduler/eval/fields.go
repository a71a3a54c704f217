package eval

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
)

// fields renders many fields in one scope, and keeps the first error with the name of its field.
// Callers therefore check err once, at the end.
type fields struct {
	*scope
	err error
	// secrets are the values of Secrets that have gone into a task.
	secrets []string
}

func (f *fields) fail(field string, err error) {
	if f.err == nil && err != nil {
		f.err = fmt.Errorf("%s: %w", field, err)
	}
}

func (f *fields) text(field, text string) string {
	if f.err != nil {
		return ""
	}
	text, err := f.render(text)
	f.fail(field, cmp.Or(err, f.produce(len(text))))
	return text
}

// number renders a whole number, or returns fallback if the field is unset.
func (f *fields) number(field string, value spec.IntOrString, fallback int64) int64 {
	text := strings.TrimSpace(f.text(field, string(value)))
	if value == "" || f.err != nil {
		return fallback
	}
	n, err := spec.IntOrString(text).Int()
	f.fail(field, err)
	return n
}

// count is number for a value that may not be negative.
func (f *fields) count(field string, value spec.IntOrString, fallback int64) int64 {
	n := f.number(field, value, fallback)
	if value != "" && n < 0 {
		f.fail(field, fmt.Errorf("%d is negative", n))
	}
	return n
}

// duration returns zero if the field is unset or renders to nothing.
func (f *fields) duration(field, value string, parse func(string) (time.Duration, error)) time.Duration {
	text := strings.TrimSpace(f.text(field, value))
	if text == "" {
		return 0
	}
	d, err := parse(text)
	f.fail(field, err)
	return d
}

// rendered returns a copy of a part of the spec with the tags of all its strings replaced. The part must hold no maps.
func rendered[T any](f *fields, field string, source T) T {
	replaceStrings(reflect.ValueOf(&source).Elem(), func(text string) string { return f.text(field, text) })
	return source
}

// replaceStrings replaces each string in v. It copies what pointers and slices refer to first, since that belongs to the shared program.
func replaceStrings(v reflect.Value, replace func(string) string) {
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(replace(v.String()))
	case reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		replaceStrings(clone.Elem(), replace)
		v.Set(clone)
	case reflect.Struct:
		for i := range v.NumField() {
			replaceStrings(v.Field(i), replace)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			replaceStrings(v.Index(i), replace)
		}
	}
}
