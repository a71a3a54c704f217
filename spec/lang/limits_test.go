package lang

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestLimitsAtTheirEdges(t *testing.T) {
	value := func(expression string) error {
		_, err := NewEvaluator().Value(expression, nil)
		return err
	}
	when := func(text string) error {
		_, err := When(text)
		return err
	}
	for _, c := range []struct {
		name      string
		limit     limits.Limit
		mebibytes uint64
		try       func(n int) error
	}{
		{"list", limits.ExpressionNodes, 32, func(n int) error { return value("[" + strings.Repeat("1,", n-1) + "]") }},
		{"when", limits.ExpressionNodes, 64, func(n int) error {
			return when("a in (" + strings.Repeat("b,", (n-5)/2) + strings.Repeat("-", 1-n%2) + "1)")
		}},
		{"path", limits.ExpressionNodes, 64, func(n int) error { return value("jsonpath('{}', '$." + strings.Repeat("a", n-2) + "') ?? 1") }},
		{"value", limits.ExpressionDepth, 64, func(n int) error { return value(fmt.Sprintf("reduce(1..%d, [#acc], 0)", n)) }},
		{"expression", limits.ParameterBytes, 128, func(n int) error { return value("1" + strings.Repeat(" ", n-1)) }},
		{"text", limits.TaskBytes, 128, func(n int) error {
			_, err := NewEvaluator().Render("x{{item}}", Vars{"item": strings.Repeat("x", n-1)})
			return err
		}},
		{"parentheses", limits.DependsDepth, 1, func(n int) error {
			_, err := ParseDepends(strings.Repeat("(", n) + "a" + strings.Repeat(")", n))
			return err
		}},
	} {
		t.Run(c.limit.Name+"/"+c.name, func(t *testing.T) {
			limittest.Edge(t, c.limit, c.mebibytes, func(over int) error { return c.try(c.limit.Max + over) })
		})
	}
	// The budgets are estimates, so their edges are held to a hundredth.
	near := func(limit limits.Limit, over int) int { return limit.Max / 100 * (99 + 2*over) }
	limittest.Edge(t, limits.ExpressionBytes, 96, func(over int) error {
		return value(fmt.Sprintf("len(1..%d)", near(limits.ExpressionBytes, over)/elementBytes))
	})
	limittest.Edge(t, limits.ExpressionOperations, 8, func(over int) error {
		text := Vars{"s": strings.Repeat("x", near(limits.ExpressionOperations, over)/100*bytesPerOperation)}
		_, err := NewEvaluator().Value("let t = s; count(1..100, t contains 'y')", text)
		return err
	})
}
