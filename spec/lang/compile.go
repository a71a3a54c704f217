package lang

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/weirflow/weir/structs/limits"
)

// program is a compiled expression, tied to the Evaluator that it was compiled for.
type program struct {
	code       *vm.Program
	cost       cost // of one run, apart from what its hooks charge
	references []Reference
}

// compile parses an expression and rewrites its tree before expr compiles it. expr has no way
// to count work or to fetch variables on demand, so each variable, call, loop body and operand
// that may be large is routed through a hook: a function that calls back into e.
func compile(expression string, e *Evaluator) (*program, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, errors.New("the expression is empty")
	}
	if err := limits.ParameterBytes.Check("the expression", len(expression)); err != nil {
		return nil, err
	}
	config := conf.CreateNew()
	config.MaxNodes = uint(limits.ExpressionNodes.Max)
	tree, err := parser.ParseWithConfig(expression, config)
	if err != nil {
		return nil, syntaxError(err)
	}
	r := rewriter{e: e, config: config}
	tree.Node = r.rewrite(tree.Node)
	if r.err != nil {
		return nil, r.err
	}
	code, err := compiler.Compile(tree, config)
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
		return nil, errors.New(message)
	}
	return &program{code: code, cost: r.cost.plus(reading(len(expression))), references: r.references}, nil
}

func syntaxError(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	switch {
	case !ok:
		return err
	case strings.Contains(located.Message, "exceeds maximum allowed"):
		return &limits.ExceededError{Limit: limits.ExpressionNodes, What: "the expression's size or nesting"}
	case located.Line > 1:
		return fmt.Errorf("%w at line %d, column %d", plain(err), located.Line, located.Column+1)
	}
	return fmt.Errorf("%w at column %d", plain(err), located.Column+1)
}

// plain drops the drawing of the source that expr adds to its errors.
func plain(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(excerpt(located.Message))
	}
	return err
}
