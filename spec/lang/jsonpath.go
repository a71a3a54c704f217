package lang

import (
	"fmt"
	"math"
	"slices"

	"github.com/evilmonkeyinc/jsonpath/token"

	"github.com/weirflow/weir/structs/limits"
)

// jsonpath returns what a path selects, in the dialect of the library that Argo uses. If the path finds nothing, it returns nil
// where Argo fails.
func (e *Evaluator) jsonpath(document, path string) (result any, err error) {
	if err := limits.ExpressionNodes.Check("the length of a JSON path", len(path)); err != nil {
		return nil, err
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *limits.ExceededError:
			err = cause
		default: // as for a remainder by zero
			err = fmt.Errorf("invalid path %q: %v", excerpt(path), cause)
		}
	}()
	q := &query{budget: &e.budget}
	selector, err := q.compilePath(path)
	if err != nil {
		return nil, fmt.Errorf("invalid path %q: %s", excerpt(path), excerpt(err.Error()))
	}
	root, err := fromJSON(document)
	if err != nil {
		return nil, fmt.Errorf("%q is not JSON: %w", excerpt(document), err)
	}
	if err := chargeRead(q.budget, root); err != nil {
		return nil, err
	}
	if result, err = selector.Evaluate(root, root); err != nil {
		e.missing = fmt.Errorf("jsonpath: nothing is at %s (%s)", excerpt(path), excerpt(err.Error()))
		return nil, nil // a value that ?? can replace
	}
	return result, nil
}

// query is one call of jsonpath. The library does not bound its work, so each token of a path is wrapped in a meteredToken.
type query struct {
	*budget
	// depth is the deepest nesting that a ".." has met.
	depth float64
}

// mustSpend panics when the budget is spent, because the library drops errors that arise below a wildcard or a filter.
// Evaluator.jsonpath recovers.
func (q *query) mustSpend(c cost) { must(q.spend(c)) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// chargeParse charges for the library's parsers, which go over a text again for each of its bytes.
func (q *query) chargeParse(text string) {
	n := float64(len(text))
	q.mustSpend(cost{operations: n + n*n/(2*bytesPerOperation)})
}

// jsonPath is the tokens of a path. Each passes what it selects to the next.
type jsonPath []token.Token

// Evaluate implements script.CompiledExpression.
func (p jsonPath) Evaluate(root, current any) (any, error) { return p[0].Apply(root, current, p[1:]) }

func (q *query) compilePath(text string) (jsonPath, error) {
	q.chargeParse(text)
	parts, err := token.Tokenize(text)
	if err != nil {
		return nil, fmt.Errorf(`%w: a path begins with "$." or "$["`, err)
	}
	var path jsonPath
	previous := ""
	for _, part := range parts {
		t, err := token.Parse(part, q, nil)
		if err != nil {
			return nil, err
		}
		kind := t.Type()
		// An index after a filter, a range or a union picks from their matches, but only if the library sees the index's own Go
		// type. So it is not wrapped. It runs only once for each run of the token before it, which is charged.
		if kind != "index" || !slices.Contains([]string{"filter", "range", "union"}, previous) {
			t = meteredToken{Token: t, query: q, bytes: len(part), afterDescent: previous == "recursive"}
		}
		path = append(path, t)
		previous = kind
	}
	return path, nil
}

// meteredToken charges for each use of a token.
type meteredToken struct {
	token.Token
	*query
	bytes        int // of its text
	afterDescent bool
}

// Apply implements token.Token.
func (t meteredToken) Apply(root, current any, next []token.Token) (any, error) {
	const tokenOperations = 4 // most of it for the message of an error
	own := cost{operations: tokenOperations + readCost(t.bytes).operations}
	object, _ := current.(map[string]any)
	switch t.Type() {
	case "key", "length", "script": // these go through all of an object's keys
		own.operations += float64(len(object))
	case "union":
		own.operations += float64(t.bytes) + listCost(object)
	case "wildcard", "filter", "range":
		own.operations += listCost(current)
	case "recursive":
		t.chargeDescent(current, 1)
	}
	t.mustSpend(own)
	result, err := t.Token.Apply(root, current, next)
	if t.afterDescent {
		// ".." copies each match, or the elements of a list, once for each level above it.
		list, _ := result.([]any)
		n := float64(len(list))
		t.mustSpend(cost{operations: (1 + n) * t.depth / 4, bytes: n * t.depth * elementBytes})
	}
	return result, err
}

// listCost is the work of going through a list, or through an object in the order of its keys.
func listCost(value any) float64 {
	if object, ok := value.(map[string]any); ok {
		n := float64(len(object))
		return n * (1 + math.Log2(n+1))
	}
	list, _ := value.([]any)
	return float64(len(list))
}

// chargeDescent charges for a ".." that visits everything in value.
func (q *query) chargeDescent(value any, depth float64) {
	q.depth = max(q.depth, depth)
	q.mustSpend(cost{operations: 1 + depth/4 + listCost(value)})
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			q.chargeDescent(element, depth+1)
		}
	case map[string]any:
		for _, member := range value {
			q.chargeDescent(member, depth+1)
		}
	}
}
