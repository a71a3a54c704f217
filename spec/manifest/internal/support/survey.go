package support

import (
	"reflect"

	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// Use is the first place in an object at which a field is set.
type Use struct {
	Verdict       Verdict
	Field, Reason string
	At            document.Position
}

// Survey returns the uses of all fields of an object, honoured ones too.
func Survey(object any, at document.Position) []Use {
	c := checker{surveying: true}
	c.walk(reflect.ValueOf(object), at)
	uses := make([]Use, len(c.found))
	for i, f := range c.found {
		uses[i] = Use{f.verdict, f.name, f.note, f.at}
	}
	return uses
}

// SurveyKind returns the use of a kind, unless it is unknown.
func SurveyKind(kind string, at document.Position) []Use {
	if r := rows[field{kinds, kind}]; r != nil {
		return []Use{{r.verdict, "the kind " + kind, r.note, at}}
	}
	return nil
}
