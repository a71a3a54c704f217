package spec

import "fmt"

// FieldError is a mistake in one field of an object. Lint reports it if the field holds no tag. Otherwise the run reports it, once the
// tags are rendered.
type FieldError struct {
	Field string
	Err   error
}

type fieldErrors []FieldError

func (f *fieldErrors) check(field string, err error) {
	if err != nil {
		*f = append(*f, FieldError{field, err})
	}
}

func (f *fieldErrors) add(field, format string, args ...any) {
	f.check(field, fmt.Errorf(format, args...))
}
