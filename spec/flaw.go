package spec

import "fmt"

// Flaw is a mistake in one field of an object. Lint reports it if the field holds no tag. Otherwise the run reports it, once the
// tags are rendered.
type Flaw struct {
	Field string
	Err   error
}

type flaws []Flaw

func (f *flaws) check(field string, err error) {
	if err != nil {
		*f = append(*f, Flaw{field, err})
	}
}

func (f *flaws) add(field, format string, args ...any) { f.check(field, fmt.Errorf(format, args...)) }
