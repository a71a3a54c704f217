package spec

import (
	"fmt"
	"regexp"
	"strings"
)

// nameRule is the form of one kind of name.
type nameRule struct {
	what      string
	maxLength int
	pattern   *regexp.Regexp
	form      string
}

func (r nameRule) check(name string) error {
	if len(name) > r.maxLength {
		return fmt.Errorf("the %s %.80q has %d characters, and at most %d are allowed", r.what, name, len(name), r.maxLength)
	}
	if !r.pattern.MatchString(name) {
		return fmt.Errorf("%q is not a valid %s: use %s", name, r.what, r.form)
	}
	return nil
}

const (
	dnsLabel  = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	labelWord = `[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?`
	bothEnds  = ", with a letter or digit at both ends"
)

var (
	objectName = nameRule{"name", 253, regexp.MustCompile(`^` + dnsLabel + `(\.` + dnsLabel + `)*$`),
		"lower-case letters, digits, '-' and '.'" + bothEnds}
	namespaceName = nameRule{"namespace", 63, regexp.MustCompile(`^` + dnsLabel + `$`),
		"lower-case letters, digits and '-'" + bothEnds}
	labelName = nameRule{"key", 63, regexp.MustCompile(`^` + labelWord + `$`),
		"letters, digits, '-', '_' and '.'" + bothEnds}
	labelValue  = nameRule{"label value", 63, regexp.MustCompile(`^(` + labelWord + `)?$`), labelName.form}
	displayName = nameRule{"display name", 63, regexp.MustCompile(`^[a-zA-Z0-9][-.a-zA-Z0-9]*[a-zA-Z0-9]$`),
		"two or more letters, digits, '-' and '.'" + bothEnds}
)

var ParameterName = regexp.MustCompile(`^[-_a-zA-Z0-9]+$`)

// ParameterNameAdvice ends the message about a name that ParameterName does not match.
const ParameterNameAdvice = "use letters, digits, '-' and '_'"

// ValidName checks the name of an object. Some kinds allow fewer characters than it does.
func ValidName(name string) error { return objectName.check(name) }

func ValidNamespace(name string) error { return namespaceName.check(name) }

// ValidLabelKey checks a label's key: a name, after an optional domain and a slash.
func ValidLabelKey(key string) error {
	domain, name, found := strings.Cut(key, "/")
	if !found {
		return labelName.check(key)
	}
	if err := objectName.check(domain); err != nil {
		return fmt.Errorf("in the key %.80q: %w", key, err)
	}
	return labelName.check(name)
}

// ValidLabelValue checks a label's value, which may be empty.
func ValidLabelValue(value string) error { return labelValue.check(value) }

// ValidDisplayName checks the rendered value of a template's display-name annotation.
func ValidDisplayName(name string) error { return displayName.check(name) }

var entryKey = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)

// IsEntryKey reports whether a ConfigMap or a Secret may have the key, which becomes a file's name in volumes.
func IsEntryKey(key string) bool {
	return len(key) <= 253 && entryKey.MatchString(key) && key != "." && !strings.HasPrefix(key, "..")
}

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
