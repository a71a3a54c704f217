package lang

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/weirflow/weir/structs/limits"
)

const quotedPattern = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	quoted       = regexp.MustCompile(quotedPattern)
	quotedOrName = regexp.MustCompile(quotedPattern + `|\.\.?[A-Za-z_]\w*-[\w-]*`)
)

// jsonpath gives the one value that a singular path selects, and a list for any other path.
func (e *Evaluator) jsonpath(document, path string) (any, error) {
	if err := limits.ExpressionNodes.Check("the length of a JSON path", len(path)); err != nil {
		return nil, err
	}
	parsed, err := jsonpath.Parse(bracketHyphens(path))
	if err != nil {
		return nil, fmt.Errorf("invalid path %q: %s", excerpt(path), strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	s := selection{budget: &e.budget}
	if err := json.Unmarshal([]byte(document), &s.root); err != nil {
		return nil, fmt.Errorf("%q is not JSON: %w", excerpt(document), err)
	}
	if s.size, err = e.read(s.root); err != nil {
		return nil, err
	}
	nodes := []any{s.root}
	for _, segment := range parsed.Query().Segments() {
		if nodes, err = s.step(segment, nodes); err != nil {
			return nil, err
		}
	}
	switch {
	case parsed.Query().Singular() == nil:
		return nodes, nil
	case len(nodes) == 0:
		e.missing = fmt.Errorf("jsonpath: nothing is at %s", excerpt(path))
		return nil, nil // a value that ?? can replace
	}
	return nodes[0], nil
}

// bracketHyphens turns $.a-b, which Argo accepts and RFC 9535 does not, into $['a-b'].
func bracketHyphens(path string) string {
	return quotedOrName.ReplaceAllStringFunc(path, func(match string) string {
		if name, ok := strings.CutPrefix(match, ".."); ok {
			return "..['" + name + "']"
		}
		if name, ok := strings.CutPrefix(match, "."); ok {
			return "['" + name + "']"
		}
		return match
	})
}

// selection applies a path one selector at a time. The library would do it in one call,
// but with no bound on its work, and with the members of an object in random order.
type selection struct {
	*budget
	root  any
	size  cost // of root
	found []any
}

func (s *selection) step(segment *spec.Segment, nodes []any) ([]any, error) {
	weights := make([]float64, len(segment.Selectors()))
	for i, selector := range segment.Selectors() {
		if filter, ok := selector.(*spec.FilterSelector); ok {
			weights[i] = s.weigh(filter.String())
		}
	}
	s.found = []any{}
	for _, node := range nodes {
		if err := s.visit(segment, weights, node); err != nil {
			return nil, err
		}
	}
	return s.found, nil
}

// weigh estimates how many times a filter goes through the node that it is applied to.
func (s *selection) weigh(filter string) float64 {
	bare := quoted.ReplaceAllString(filter[1:], "")
	count := func(mark string) float64 { return float64(strings.Count(bare, mark)) }
	weight := (1 + float64(len(filter))/bytesPerOperation) * math.Pow(2, count(","))
	wholePasses := count("..")
	if wholePasses > 0 || strings.ContainsAny(bare, "*?:") {
		wholePasses += count("$")
	}
	return min(weight*math.Pow(s.size.operations+1, wholePasses), math.MaxInt64)
}

func (s *selection) visit(segment *spec.Segment, weights []float64, node any) error {
	for i, selector := range segment.Selectors() {
		if weights[i] > 0 {
			size, err := s.read(node)
			if err == nil {
				err = s.spend(cost{operations: weights[i] * size.operations})
			}
			if err != nil {
				return err
			}
		}
		selected := s.pick(selector, node)
		n := float64(len(selected))
		if err := s.spend(cost{operations: 1 + n, bytes: n * elementBytes}); err != nil {
			return err
		}
		s.found = append(s.found, selected...)
	}
	if !segment.IsDescendant() {
		return nil
	}
	for _, child := range s.pick(spec.Wildcard(), node) {
		if err := s.visit(segment, weights, child); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) pick(selector spec.Selector, node any) []any {
	object, isObject := node.(map[string]any)
	switch selector.(type) {
	case spec.WildcardSelector, *spec.FilterSelector:
		if isObject { // these two treat an object as the list of its values
			values := make([]any, 0, len(object))
			for _, key := range slices.Sorted(maps.Keys(object)) {
				values = append(values, object[key])
			}
			node = values
		}
	}
	return selector.Select(node, s.root)
}
