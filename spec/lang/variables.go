package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/vm/runtime"
)

// readVariable reads a whole member path, such as steps[name].outputs.result, from the scope.
// No map is built for the levels on the way, so the size of the scope does not matter.
func (e *Evaluator) readVariable(path ...any) (any, error) {
	var names []string
	for _, member := range path {
		name, ok := member.(string)
		if !ok {
			break
		}
		names = append(names, name)
	}
	name := strings.Join(names, ".")
	value, err := e.load(name)
	if errors.Is(err, ErrUnknown) {
		err = e.explainUnknown(names, err)
	}
	if err != nil {
		return nil, e.noteMissing(name, err)
	}
	for _, index := range path[len(names):] {
		value = runtime.Fetch(value, index)
	}
	return value, nil
}

// explainUnknown returns ErrAbsent or ErrLater if a prefix of an unknown name has that error, and else unknown.
func (e *Evaluator) explainUnknown(names []string, unknown error) error {
	for n := len(names) - 1; n > 0; n-- {
		prefix := strings.Join(names[:n], ".")
		if err := e.spend(readCost(len(prefix))); err != nil {
			return err
		}
		_, err := e.scope.Lookup(prefix)
		if errors.Is(err, ErrLater) || errors.Is(err, ErrAbsent) {
			return err
		}
		if !errors.Is(err, ErrUnknown) {
			break
		}
	}
	return unknown
}

// noteMissing records that name has no value. It returns nil if the expression may go on with nil as the value.
func (e *Evaluator) noteMissing(name string, err error) error {
	if e.scopeErr != nil {
		return e.scopeErr
	}
	err = fmt.Errorf("%s: %w", excerpt(name), err)
	if errors.Is(err, ErrAbsent) || errors.Is(err, ErrUnknown) {
		e.missing = err
		return nil
	}
	e.scopeErr = err
	return err
}

// load returns the variables below name as a map, or name's own value if there are none.
func (e *Evaluator) load(name string) (any, error) {
	below := e.scope.Names(name)
	if len(below) == 0 {
		return e.lookup(name)
	}
	if err := e.spend(cost{bytes: float64(len(below)) * mapBytes}); err != nil {
		return nil, err
	}
	tree := map[string]any{}
	for _, full := range slices.Sorted(slices.Values(below)) {
		value, err := e.lookup(full)
		if err != nil {
			if err := e.noteMissing(full, err); err != nil {
				return nil, err
			}
		} else if isBelow(full, name) {
			insert(tree, full, len(name), value)
		}
	}
	return tree, nil
}

func (e *Evaluator) lookup(name string) (string, error) {
	const lookupOperations = 10 // a scope does more than read a map
	if err := e.spend(readCost(len(name)).plus(cost{operations: lookupOperations})); err != nil {
		return "", err
	}
	return e.scope.Lookup(name)
}

// insert puts value into tree, which is the map for name[:at]. Names come in sorted order, so if one is a prefix of another, the
// map of the longer name replaces its value.
func insert(tree map[string]any, name string, at int, value string) {
	key, _, deeper := strings.Cut(name[at+1:], ".")
	if !deeper || hasDottedKeys(name[:at]) {
		tree[name[at+1:]] = value
		return
	}
	branch, ok := tree[key].(map[string]any)
	if !ok {
		branch = map[string]any{}
		tree[key] = branch
	}
	insert(branch, name, at+1+len(key), value)
}

// hasDottedKeys reports whether the keys of a map are the user's own, dots and all.
func hasDottedKeys(name string) bool {
	switch name {
	case "workflow.labels", "workflow.annotations", "workflow.parameters", "inputs.parameters", "item":
		return true
	}
	return false
}
