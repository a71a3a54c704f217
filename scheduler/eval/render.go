package eval

import "reflect"

// rendered returns a copy of a part of the spec with the tags of all its strings replaced. The part holds no maps.
func rendered[T any](f *fields, field string, source T) T {
	f.renderInPlace(field, reflect.ValueOf(&source).Elem())
	return source
}

// renderInPlace replaces pointers and slices, since what they refer to is the program's.
func (f *fields) renderInPlace(field string, v reflect.Value) {
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(f.text(field, v.String()))
	case reflect.Pointer:
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		f.renderInPlace(field, own.Elem())
		v.Set(own)
	case reflect.Struct:
		for i := range v.NumField() {
			f.renderInPlace(field, v.Field(i))
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			f.renderInPlace(field, v.Index(i))
		}
	default:
	}
}
