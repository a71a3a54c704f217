package lang

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/weirflow/weir/structs/limits"
)

// The cache of compiled expressions is emptied when it reaches either bound.
const (
	cachedPrograms    = 1024
	cachedSourceBytes = 256 << 10
)

// Evaluator renders tags and evaluates expressions. It is not safe for concurrent use,
// except that a Scope may call back into the Evaluator that is asking it.
type Evaluator struct {
	now    time.Time
	source rand.PCG
	random *rand.Rand

	programs    map[string]*program
	sourceBytes int

	// work is the operations of all evaluations that have ended.
	work float64

	evaluation
	outer []evaluation // the calls that are suspended while their Scope uses the Evaluator
}

// evaluation is the state of one call of Render, Condition or Value.
type evaluation struct {
	budget
	scope     Scope
	missing   error    // why the latest value that was read as nil has no value
	lateTexts []string // the late texts that the Scope has given for the current tag
	scopeErr  error    // the error of the Scope that ended the expression
}

// NewEvaluator returns an Evaluator at the zero time, with seed 0.
func NewEvaluator() *Evaluator {
	e := &Evaluator{programs: map[string]*program{}}
	e.random = rand.New(&e.source)
	e.Reset(time.Time{}, 0)
	return e
}

// Reset sets the time and the randomness of what follows.
func (e *Evaluator) Reset(now time.Time, seed uint64) {
	e.now = now.UTC()
	e.source.Seed(seed, 0x9e3779b97f4a7c15)
}

// begin starts an evaluation. It suspends the current one, if any, until end is called.
func (e *Evaluator) begin(s Scope) {
	if e.scope != nil {
		e.outer = append(e.outer, e.evaluation)
	}
	if s == nil {
		s = Vars(nil)
	}
	e.evaluation = evaluation{scope: s}
}

// Work is the number of operations spent so far, roughly the bytes of text handled divided by 16.
func (e *Evaluator) Work() int { return int(e.work) }

func (e *Evaluator) end() {
	e.work += min(e.spent.operations, float64(limits.ExpressionOperations.Max))
	e.evaluation = evaluation{}
	if last := len(e.outer) - 1; last >= 0 {
		e.evaluation = e.outer[last]
		e.outer = slices.Delete(e.outer, last, last+1)
	}
}

// Condition evaluates a bare expression that must be true or false.
func (e *Evaluator) Condition(expression string, s Scope) (bool, error) {
	e.begin(s)
	defer e.end()
	value, err := e.evaluate(expression)
	if err != nil {
		return false, expressionError(expression, err)
	}
	holds, ok := value.(bool)
	if !ok {
		return false, expressionError(expression, notBoolean(value))
	}
	return holds, nil
}

// Value evaluates a bare expression to text. Other values than strings are printed
// as Go prints them. A result of nil is an error that wraps ErrAbsent.
func (e *Evaluator) Value(expression string, s Scope) (string, error) {
	e.begin(s)
	defer e.end()
	text, err := e.evaluateText(expression, func(value any) (string, error) { return fmt.Sprint(value), nil })
	if errors.As(err, new(nilError)) {
		err = nilError{cause: e.missing, absent: true}
	}
	if err == nil {
		err = checkRendered(len(text))
	}
	if err != nil {
		return "", expressionError(expression, err)
	}
	return text, nil
}

func expressionError(expression string, err error) error {
	return fmt.Errorf("failed to evaluate `%s`: %w", excerpt(expression), err)
}

func notBoolean(value any) error {
	if text, ok := value.(string); ok {
		return fmt.Errorf("the result is the string %q, not true or false", excerpt(text))
	}
	return fmt.Errorf("the result is %s, not true or false", excerpt(fmt.Sprint(value)))
}

// nilError is a result of nil.
type nilError struct {
	cause  error // the missing value that explains it, if any
	absent bool  // it counts as ErrAbsent whatever the cause
}

func (e nilError) Error() string {
	if e.cause == nil {
		return "the result is nil"
	}
	return e.cause.Error()
}

func (e nilError) Unwrap() error        { return e.cause }
func (e nilError) Is(target error) bool { return e.absent && target == ErrAbsent }

// evaluateText evaluates an expression, and formats a result that is not a string.
func (e *Evaluator) evaluateText(expression string, format func(any) (string, error)) (string, error) {
	value, err := e.evaluate(expression)
	if err != nil {
		return "", err
	}
	if text, ok := value.(string); ok {
		return text, nil
	}
	return format(value)
}

// evaluate runs an expression. It fails if the result is nil, or too large to print.
func (e *Evaluator) evaluate(expression string) (any, error) {
	p, err := e.compileCached(expression)
	if err != nil {
		return nil, err
	}
	// The charge does not depend on whether the program was cached.
	if err := e.spend(p.cost); err != nil {
		return nil, err
	}
	e.missing, e.scopeErr = nil, nil
	machine := vm.VM{MemoryBudget: math.MaxInt} // our own budget is the stricter one
	value, err := machine.Run(p.code, nil)
	exceeded, isExceeded := errors.AsType[*limits.ExceededError](err)
	switch {
	case e.scopeErr != nil:
		return nil, e.scopeErr
	case isExceeded:
		return nil, exceeded
	case err != nil && e.missing != nil:
		return nil, fmt.Errorf("%w, and then: %w", e.missing, withoutSnippet(err))
	case err != nil:
		return nil, withoutSnippet(err)
	case value == nil:
		return nil, nilError{cause: e.missing}
	}
	size, err := e.measure(value)
	if err != nil {
		return nil, err
	}
	return value, new(budget).spend(cost{bytes: size.bytes})
}

func (e *Evaluator) compileCached(expression string) (*program, error) {
	if p, ok := e.programs[expression]; ok {
		return p, nil
	}
	// Without a copy, the cache would keep alive the whole text that the tag came from.
	expression = strings.Clone(expression)
	p, err := compile(expression, e)
	if err != nil || len(expression) > cachedSourceBytes {
		return p, err
	}
	if len(e.programs) == cachedPrograms || e.sourceBytes+len(expression) > cachedSourceBytes {
		clear(e.programs)
		e.sourceBytes = 0
	}
	e.programs[expression] = p
	e.sourceBytes += len(expression)
	return p, nil
}
