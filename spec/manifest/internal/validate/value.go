package validate

import (
	"regexp"
	"slices"
	"time"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// unlessTagged runs check on a text, unless it has tags. Such a text is checked when it has been rendered.
func unlessTagged(text string, check func(string) error) error {
	if lang.HasTag(text) {
		return nil
	}
	return check(text)
}

// reportFieldErrors reports the faults of an object, except those in fields that still hold tags.
func reportFieldErrors(faults []spec.FieldError, at position) {
	for _, fault := range faults {
		field := at.Field(fault.Field)
		tagged := false
		for text := range field.Strings {
			tagged = tagged || lang.HasTag(text)
		}
		if !tagged {
			field.Check(fault.Err)
		}
	}
}

// require reports a field whose value is empty. what names the object, with its article.
func require(at position, what, field, value string) {
	if value == "" {
		at.Field(field).Errorf("%s needs the field %s", what, field)
	}
}

// checkOneOf reports a value that is not among the allowed ones. name is what the message calls it.
func checkOneOf[T ~string](at position, name string, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) || lang.HasTag(string(value)) {
		return
	}
	names := lists.Map(allowed, func(a T) string { return string(a) })
	at.Errorf("%s must be %s, not %q", name, document.Join(names, "or"), value)
}

func checkFailFastStrategy(s spec.FailFastStrategy, at position) {
	checkOneOfUntagged(at, "the fail-fast strategy", s, spec.FailFastStrategies...)
}

// checkOneOfUntagged is checkOneOf for a setting that is never rendered, and so cannot hold a tag.
func checkOneOfUntagged[T ~string](at position, name string, value T, allowed ...T) {
	if lang.HasTag(string(value)) {
		at.Errorf("%s cannot hold a tag", name)
	}
	checkOneOf(at, name, value, allowed...)
}

func checkDuration(parent position, field, text string, parse func(string) (time.Duration, error)) {
	if text == "" || lang.HasTag(text) {
		return
	}
	if _, err := parse(text); err != nil {
		parent.Field(field).Errorf("%s: %v", field, err)
	}
}

func checkInteger(parent position, field string, text spec.IntOrString, least int64) {
	if text == "" || lang.HasTag(string(text)) {
		return
	}
	n, err := text.Int()
	if err != nil {
		parent.Field(field).Errorf("%s: %v", field, err)
		return
	}
	checkAtLeast(parent, field, &n, least)
}

func checkAtLeast[T int32 | int64](parent position, field string, n *T, least T) {
	if n != nil && *n < least {
		parent.Field(field).Errorf("%s must be at least %d, not %d", field, least, *n)
	}
}

// writtenFields returns those of the given fields that an object sets.
func writtenFields(at position, fields ...string) []string {
	var set []string
	for _, field := range fields {
		if value := at.Field(field); value.IsList() || value.IsObject() || value.Text() != "" {
			set = append(set, field)
		}
	}
	return set
}

// checkAtMostOne reports an object that sets several of the fields, and returns those that it sets.
func checkAtMostOne(at position, what string, fields ...string) []string {
	set := writtenFields(at, fields...)
	if len(set) > 1 {
		at.Field(set[1]).Key().Errorf("%s has %s, but may have only one of them", what, document.Join(set, "and"))
	}
	return set
}

// checkExactlyOne reports an object that sets several of the fields, or none.
func checkExactlyOne(at position, what string, fields ...string) {
	if len(checkAtMostOne(at, what, fields...)) == 0 && !at.Damaged() {
		at.Errorf("%s needs one of %s", what, document.Join(fields, "or"))
	}
}

// nameForm is the rule for one kind of name, with the advice for one that breaks it.
type nameForm struct {
	pattern *regexp.Regexp
	advice  string
}

var (
	stepForm = nameForm{
		regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]*$`), "use letters, digits and '-', and start with a letter or digit",
	}
	parameterForm = nameForm{spec.ParameterName, spec.ParameterNameAdvice}
)

const maxStepName = 128

func (f nameForm) check(at position, what, name string) {
	if f == parameterForm && lang.HasTag(name) {
		return
	}
	switch {
	case !f.pattern.MatchString(name):
		at.Errorf("%q is not a valid %s name: %s", name, what, f.advice)
	case f == stepForm && len(name) > maxStepName:
		at.Errorf("the %s name has %d characters, and at most %d are allowed", what, len(name), maxStepName)
	}
}

// nameSet checks that the names in one list are present, well-formed and unique.
type nameSet struct {
	what  string
	form  nameForm
	lines map[string]int // where each name is first written
}

func newNameSet(what string, form nameForm) nameSet { return nameSet{what, form, map[string]int{}} }

// add checks the name of a list's entry.
func (n nameSet) add(name string, at position) {
	at = at.Field("name")
	if name == "" {
		at.Errorf("the %s has no name", n.what)
		return
	}
	if isNew := n.claim(name, at); isNew {
		n.form.check(at, n.what, name)
	}
}

// claim records a name that is written at the position, or reports that it is taken and returns false.
func (n nameSet) claim(name string, at position) bool {
	if line, taken := n.lines[name]; taken {
		at.Errorf("the %s name %q is already used on line %d", n.what, name, line)
		return false
	}
	n.lines[name] = at.Line()
	return true
}
