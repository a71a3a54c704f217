package lang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
)

// function is something that an expression can call.
type function struct {
	name string
	run  func(e *Evaluator, args []any) (any, error)
	// takes reports whether that many arguments are right.
	takes func(count int) bool
}

// functions holds expr's builtins, Argo's additions, sprig, and the operators .. and matches, which have a cost as calls do.
var functions = sync.OnceValue(func() map[string]*function {
	all := map[string]*function{}
	for _, b := range builtin.Builtins {
		if !b.Predicate {
			all[b.Name] = fromBuiltin(b.Name, b)
		}
	}
	all["asInt"] = fromBuiltin("asInt", builtin.Builtins[builtin.Index["int"]])
	all["asFloat"] = fromBuiltin("asFloat", builtin.Builtins[builtin.Index["float"]])
	all["date"].run = dateInUTC(all["date"].run)
	for name, f := range map[string]any{
		"..":       func(from, to any) []int { return runtime.MakeRange(runtime.ToInt(from), runtime.ToInt(to)) },
		"matches":  matches,
		"toJson":   compactJSON,
		"fromJSON": fromJSON,
		"jsonpath": (*Evaluator).jsonpath,
		"now":      (*Evaluator).nowIn,
		"timezone": loadZone,
		"keys":     func(m any) ([]any, error) { return sortedEntries(m, func(k, _ any) any { return k }) },
		"values":   mapValues,
		"toPairs":  func(m any) ([]any, error) { return sortedEntries(m, func(k, v any) any { return []any{k, v} }) },
	} {
		all[name] = fromGo(name, f)
	}
	for name, f := range sprigFunctions() {
		all["sprig."+name] = fromGo("sprig."+name, f)
	}
	all["sprig.mustFromJson"] = fromGo("sprig.mustFromJson", fromJSON)
	all["sprig.fromJson"] = fromGo("sprig.fromJson", func(text string) any {
		value, _ := fromJSON(text) // sprig's gives nil for what is not JSON
		return value
	})
	return all
})

func findFunction(name string, arguments int) (*function, error) {
	if reason, ok := refused[name]; ok {
		return nil, fmt.Errorf("the function %s is not allowed: it %s", name, reason)
	}
	f, ok := functions()[name]
	if !ok {
		hint := Suggest(name, append(slices.Collect(maps.Keys(functions())), builtin.Names...))
		if _, ok := functions()["sprig."+name]; ok {
			hint = fmt.Sprintf("; did you mean %q?", "sprig."+name)
		}
		return nil, fmt.Errorf("unknown function %s%s", excerpt(name), hint)
	}
	if !f.takes(arguments) {
		return nil, fmt.Errorf("wrong number of arguments for %s: %d", name, arguments)
	}
	return f, nil
}

// call runs f within the budget. It charges for reading the arguments, checks that the result is likely to fit, and afterwards
// charges for the result.
func (e *Evaluator) call(f *function, args []any) (result any, err error) {
	defer func() {
		if r := recover(); r != nil {
			result, err = nil, fmt.Errorf("%v", r)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", f.name, err)
		}
	}()
	if accessors[f.name] {
		for _, key := range args[1:] {
			if err := chargeRead(&e.budget, key); err != nil {
				return nil, err
			}
		}
		return f.run(e, args)
	}
	if err := e.chargeCall(f.name, args); err != nil {
		return nil, err
	}
	if result, err = f.run(e, args); err != nil {
		return nil, err
	}
	return result, chargeCopy(&e.budget, result)
}

// fromBuiltin wraps one of expr's own functions.
func fromBuiltin(name string, b *builtin.Function) *function {
	run := func(_ *Evaluator, args []any) (any, error) {
		switch {
		case b.Fast != nil:
			return b.Fast(args[0]), nil
		case b.Safe != nil:
			result, _, err := b.Safe(math.MaxInt32, args...)
			return result, err
		}
		return b.Func(args...)
	}
	takes := func(count int) bool {
		if b.Validate == nil && len(b.Types) == 0 {
			return count > 0
		}
		if b.Validate == nil {
			return slices.ContainsFunc(b.Types, func(t reflect.Type) bool { return accepts(t, count) })
		}
		// Types are not known here, so only a complaint about the count matters.
		_, err := b.Validate(slices.Repeat([]reflect.Type{reflect.TypeFor[any]()}, count))
		return err == nil || !strings.Contains(err.Error(), "arguments")
	}
	return &function{name: name, run: run, takes: takes}
}

// fromGo wraps a Go function, which gets the Evaluator if that is its first parameter.
func fromGo(name string, f any) *function {
	v := reflect.ValueOf(f)
	if v.Type().NumIn() == 0 || v.Type().In(0) != reflect.TypeFor[*Evaluator]() {
		return &function{
			name:  name,
			run:   func(_ *Evaluator, args []any) (any, error) { return callGo(v, args) },
			takes: func(count int) bool { return accepts(v.Type(), count) },
		}
	}
	return &function{
		name:  name,
		run:   func(e *Evaluator, args []any) (any, error) { return callGo(v, append([]any{e}, args...)) },
		takes: func(count int) bool { return accepts(v.Type(), count+1) },
	}
}

// method returns a function that calls a method of its first argument: a time, a duration or a version. optional is for ?.
func method(name string, optional bool) *function {
	return &function{name: "." + name, run: func(_ *Evaluator, args []any) (any, error) {
		if args[0] == nil && optional {
			return nil, nil
		}
		if t, ok := args[0].(time.Time); ok && name == "Local" {
			return t.UTC(), nil
		}
		var m reflect.Value
		if args[0] != nil {
			m = reflect.ValueOf(args[0]).MethodByName(name)
		}
		if !m.IsValid() || m.Type().NumOut() == 0 {
			return nil, fmt.Errorf("%T has no such method", args[0])
		}
		if !accepts(m.Type(), len(args)-1) {
			return nil, errors.New("wrong number of arguments")
		}
		return callGo(m, args[1:])
	}}
}

func matches(text any, pattern string) (bool, error) {
	if text == nil {
		return false, nil
	}
	s, ok := text.(string)
	if !ok {
		return false, fmt.Errorf("%T is not a string", text)
	}
	return regexp.MatchString(pattern, s)
}

func mapValues(m any) ([]any, error) {
	return sortedEntries(m, func(_, value any) any { return value })
}

// sortedEntries lists a map in the order of its keys, so that every server gets the same result. pick makes each element.
func sortedEntries(m any, pick func(key, value any) any) ([]any, error) {
	v := reflect.ValueOf(m)
	if v.Kind() != reflect.Map {
		return nil, fmt.Errorf("%T is not a map", m)
	}
	type entry struct {
		number     float64
		text       string
		key, value any
	}
	sorted := make([]entry, 0, v.Len())
	for k, value := range v.Seq2() {
		key := k.Interface()
		sorted = append(sorted, entry{number(key), fmt.Sprintf("%v\x00%[1]T", key), key, value.Interface()})
	}
	if slices.ContainsFunc(sorted, func(e entry) bool { return math.IsNaN(e.number) }) {
		return nil, errors.New("a key is NaN, so the map has no order")
	}
	slices.SortFunc(sorted, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
	})
	list := make([]any, len(sorted))
	for i, e := range sorted {
		list[i] = pick(e.key, e.value)
	}
	return list, nil
}
