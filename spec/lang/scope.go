// Package lang holds the small languages of a workflow: {{tags}}, {{=expressions}}, `when` and `depends`. It reads no clock,
// randomness, environment or network, so the same input always has the same outcome, and all work has a budget.
//
// Start at Evaluator.Render for tags and expressions, at When, and at ParseDepends. References lists the variables of a text
// without evaluating it. docs/reference/expression-rules.md describes the languages.
package lang

import (
	"errors"
	"slices"
	"strings"
)

// The ways in which a Scope has no value for a name. Scopes may wrap them.
var (
	// ErrUnknown means that there is no such name.
	ErrUnknown = errors.New("no such variable")
	// ErrAbsent marks an output of a Skipped or Omitted step that has no default.
	ErrAbsent = errors.New("the value is absent")
	// ErrLater means that the name gets a value only in a later scope.
	ErrLater = errors.New("the value is not known yet")
)

// Scope gives variables their values.
type Scope interface {
	// Lookup gives a variable by its dotted name, or ErrUnknown, ErrAbsent or ErrLater.
	// Any other error is passed up.
	Lookup(name string) (string, error)
	// Names lists the full dotted names of the variables below prefix (prefix + "." + ...),
	// for expressions that use a whole map.
	Names(prefix string) []string
}

// Vars is a Scope of fixed values, keyed by dotted name.
type Vars map[string]string

// Lookup implements Scope.
func (v Vars) Lookup(name string) (string, error) {
	value, ok := v[name]
	if !ok {
		return "", ErrUnknown
	}
	return value, nil
}

// Names implements Scope.
func (v Vars) Names(prefix string) []string {
	var names []string
	for name := range v {
		if isBelow(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func isBelow(name, prefix string) bool {
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && strings.HasPrefix(rest, ".")
}

// IsVariable reports whether the root of a dotted name is Weir's.
// Tags with other names belong to some other template language.
func IsVariable(name string) bool {
	switch root, _, dotted := strings.Cut(name, "."); root {
	case "item", "retries":
		return true
	case "workflow", "inputs", "outputs", "steps", "tasks", "pod", "node", "lastRetry":
		return dotted // {{pod}} and {{node}} alone are common in dashboards
	}
	return false
}

// Observer is implemented by a Scope that wants to know what its expressions depend on.
type Observer interface {
	// Varies is called when an expression reads the clock or draws a random number.
	Varies()
	// BeginExpression and EndExpression are called around each {{=...}} of a text, but not around those nested in it.
	BeginExpression()
	EndExpression(value string)
}
