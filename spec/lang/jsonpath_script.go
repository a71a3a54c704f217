package lang

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/evilmonkeyinc/jsonpath/option"
	"github.com/evilmonkeyinc/jsonpath/script"
	"github.com/evilmonkeyinc/jsonpath/script/standard"
)

// pathScript is the expression in a JSON path's [?(...)] or [(...)].
//
// The library's engine would run the paths inside it where no budget sees them, and takes exponential time over some
// nestings. It also finds the operator `in` inside @.kind, and then matches nothing. So paths and parentheses are
// evaluated here, and the engine gets a flat expression in which @[i][0] stands for the value of operand i.
type pathScript struct {
	*query
	flat     script.CompiledExpression
	operands []scriptOperand
	bytes    int // of the flat expression
	// parts counts what the engine evaluates: operands, negations, and each "in" that it may find in a word.
	parts int
	// readsPerOperand is how often the engine may read one operand.
	readsPerOperand float64
}

type scriptOperand struct {
	// value is nil for a literal, which stays in the flat expression.
	value        script.CompiledExpression
	text         string
	leftOperator string
	// compared is set if the operand is one whole side of a comparison, and not part of a sum or the like.
	compared bool
}

// constant is an operand that the engine would misread.
type constant struct{ value any }

// Evaluate implements script.CompiledExpression.
func (c constant) Evaluate(_, _ any) (any, error) { return c.value, nil }

var (
	scriptOperator = regexp.MustCompile(`^(?:\|\||&&|[=!<>]=|=~|\*\*|[-+*/%<>]|\s(?:not in|in)\b)`)
	// notOperator is what only looks like one: a wildcard, or a hyphen in a name.
	notOperator = regexp.MustCompile(`^(?:\.\*|-[\pL_])`)
	// beforeExponent is a number up to its exponent's sign, which is not an operator either.
	beforeExponent = regexp.MustCompile(`^[-+]?[\d.]+[eE]$`)
	scriptLiteral  = regexp.MustCompile(`^(?:true|false|null|nil|'[^']*'|"[^"]*")$`)
	scriptWord     = regexp.MustCompile(`^[\pL\pN_.]+$`)

	comparisons = []string{"==", "!=", "<", "<=", ">", ">=", "in", "not in"}
)

// Compile implements script.Engine. It splits text into operands and operators, compiles each operand by itself, and gives the
// engine the flat expression that is left.
func (q *query) Compile(text string, _ *option.QueryOptions) (script.CompiledExpression, error) {
	q.chargeParse(text)
	s := &pathScript{query: q, readsPerOperand: 1}
	var flat strings.Builder
	operator, rounds := "", 1.0
	for rest := text; ; {
		bare := strings.TrimLeft(rest, "! \t\r\n")
		nots := strings.Count(rest[:len(rest)-len(bare)], "!")
		if nots > 0 && operator != "" && !strings.ContainsAny(operator, "|&=") {
			return nil, fmt.Errorf("! cannot follow %s", operator)
		}
		length := operandLength(bare)
		next := scriptOperator.FindString(bare[length:])
		operand, err := q.compileOperand(strings.TrimSpace(bare[:length]), operator, strings.TrimSpace(next))
		if err != nil {
			return nil, err
		}
		if operand.value != nil {
			operand.text = fmt.Sprintf("@[%d][0]", len(s.operands))
		}
		s.operands = append(s.operands, operand)
		flat.WriteString(strings.Repeat("!", nots) + operand.text)
		if length == len(bare) {
			break
		}
		rest, operator = bare[length+len(next):], strings.TrimSpace(next)
		flat.WriteString(" " + operator + " ")
		switch operator {
		case "||", "&&":
			rounds = 1
		case "==", "!=", "in", "not in": // these try their operands as a number, and then as a string
			rounds *= 2
		}
		s.readsPerOperand = max(s.readsPerOperand, rounds)
	}
	s.bytes = flat.Len()
	s.parts = len(s.operands) + strings.Count(flat.String(), "!") + 3*strings.Count(flat.String(), "in")
	q.mustSpend(cost{operations: float64(len(s.operands)) * readCost(s.bytes).operations})
	var err error
	s.flat, err = new(standard.ScriptEngine).Compile(flat.String(), nil)
	return s, err
}

// Evaluate implements script.Engine.
func (q *query) Evaluate(root, current any, text string, options *option.QueryOptions) (any, error) {
	compiled, err := q.Compile(text, options)
	if err != nil {
		return nil, err
	}
	return compiled.Evaluate(root, current)
}

// operandLength finds the first operator that is outside quotes and brackets and is not a sign, or else the end.
func operandLength(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case depth > 0 || i == 0:
			continue
		case notOperator.MatchString(text[i:]):
			i++
		case scriptOperator.MatchString(text[i:]) && (c != '-' && c != '+' || !beforeExponent.MatchString(text[:i])):
			return i
		}
	}
	return len(text)
}

// isCompared reports whether the operand between two operators is one whole side of a comparison.
func isCompared(leftOperator, rightOperator string) bool {
	bounds := func(operator string) bool { return operator == "" || operator == "&&" || operator == "||" }
	return bounds(leftOperator) && slices.Contains(comparisons, rightOperator) || slices.Contains(comparisons, leftOperator) && bounds(rightOperator)
}

// compileOperand compiles one operand, given the operators on its two sides.
func (q *query) compileOperand(text, leftOperator, rightOperator string) (o scriptOperand, err error) {
	o = scriptOperand{text: text, leftOperator: leftOperator, compared: isCompared(leftOperator, rightOperator)}
	number, notNumber := strconv.ParseFloat(text, 64)
	whole, isLong := exactNumbers(json.Number(text)).(int)
	// The engine takes a bare word for a key, a pattern or a member of a list, but finds it equal to no string.
	usableWord := scriptWord.MatchString(text) && (notNumber == nil || !o.compared || strings.HasSuffix(rightOperator, "in"))
	switch {
	case text == "":
		err = errors.New("an operand is missing")
	case text[0] == '@' || text[0] == '$':
		if strings.ContainsAny(text[strings.LastIndex(text, "]")+1:], "=&|") {
			return o, fmt.Errorf("%s has an unknown operator", text)
		}
		o.value, err = q.compilePath(text)
	case text[0] == '(' && strings.HasSuffix(text, ")"):
		o.value, err = q.Compile(text[1:len(text)-1], nil)
	case text[0] == '[' || text[0] == '{':
		value, err := fromJSON(text)
		if err != nil {
			return o, fmt.Errorf("%s is not JSON", text)
		}
		o.value = constant{value}
	case isLong:
		o.value = constant{whole}
	case scriptLiteral.MatchString(text), usableWord:
		return o, nil // the engine reads it correctly by itself
	case notNumber == nil:
		o.value = constant{number}
	default:
		err = fmt.Errorf("%s is not a path, a number or a quoted string", text)
	}
	return o, err
}

// Evaluate implements script.CompiledExpression.
func (s *pathScript) Evaluate(root, current any) (any, error) {
	const partOperations, printings = 4, 2 // the engine reads a value by printing it
	values := make([]any, len(s.operands))
	size := cost{bytes: float64(s.bytes)}
	var patterns []string
	var compared [][]any
	for i, operand := range s.operands {
		var found []any // empty if a path finds nothing, so that the engine fails when it gets there
		if operand.value != nil {
			if value, err := operand.value.Evaluate(root, current); err == nil {
				read, err := s.measure(value)
				must(err)
				found = []any{value}
				size = size.plus(read)
			}
		}
		switch {
		case operand.leftOperator == "=~" && found != nil:
			patterns = append(patterns, fmt.Sprint(found[0]))
		case operand.leftOperator == "=~":
			patterns = append(patterns, operand.text)
		case strings.HasSuffix(operand.leftOperator, "in") && found != nil:
			if members, ok := withQuoted(found[0]); ok {
				found[0] = members
				compared = append(compared, members)
			}
		case operand.compared:
			compared = append(compared, found)
		}
		values[i] = found
	}
	s.mustSpend(cost{operations: s.readsPerOperand * (float64(partOperations*s.parts) + readCost(s.bytes).operations + printings*size.operations)})
	for _, pattern := range patterns {
		before := s.spent.operations
		_, err := s.chargePattern(pattern, int(size.bytes))
		must(err)
		s.mustSpend(cost{operations: (s.readsPerOperand - 1) * (s.spent.operations - before)})
	}
	replaceLongIntegers(compared)
	return s.flat.Evaluate(root, values)
}

// replaceLongIntegers replaces the whole numbers above 2^53, which the engine would round, by distinct floats in the same order.
func replaceLongIntegers(lists [][]any) {
	var long []int
	for _, list := range lists {
		for _, value := range list {
			if n, ok := value.(int); ok {
				long = append(long, n)
			}
		}
	}
	if long == nil {
		return
	}
	slices.Sort(long)
	floats, last := map[int]float64{}, math.Inf(-1)
	for _, n := range slices.Compact(long) {
		last = max(float64(n), math.Nextafter(last, math.Inf(1)))
		floats[n] = last
	}
	for _, list := range lists {
		for i, value := range list {
			if n, ok := value.(int); ok {
				list[i] = floats[n]
			}
		}
	}
}

// withQuoted copies a collection's members and adds each string once more, in quotes, which is how the engine's `in` looks for one.
func withQuoted(collection any) (all []any, ok bool) {
	elements, isList := collection.([]any)
	if object, isObject := collection.(map[string]any); isObject {
		elements = slices.Collect(maps.Values(object))
	} else if !isList {
		return nil, false
	}
	all = slices.Clone(elements)
	for _, element := range elements {
		if text, ok := element.(string); ok {
			all = append(all, "'"+text+"'")
		}
	}
	return all, true
}
