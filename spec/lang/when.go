package lang

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/Knetic/govaluate"

	"github.com/weirflow/weir/structs/limits"
)

var (
	// whenString is a string as govaluate reads one: either quote closes it.
	whenString = regexp.MustCompile(`(?s)['"](?:[^'"\\]|\\.)*['"]`)
	// whenToken is the next string, [escaped word], word or single symbol. An unclosed one takes the rest.
	whenToken = regexp.MustCompile(`(?s)^\s*(?:['"](?:[^'"\\]|\\.)*['"]?|\[(?:[^\]\\]|\\.)*\]?|[\w.]+|\\?.)`)
	// whenEscape is a backslash and the character that it stands for.
	whenEscape = regexp.MustCompile(`(?s)\\(.)`)
	// whenPlaceholder is an operand that a tag is part of.
	whenPlaceholder = regexp.MustCompile(`[\pL\pN_.]*` + placeholder + `[\pL\pN_.]*`)
)

// When evaluates a `when` condition whose tags have been rendered. Blank text is true.
func When(text string) (bool, error) {
	switch strings.TrimSpace(text) {
	case "", "true":
		return true, nil
	case "false":
		return false, nil
	}
	var result any
	err := withWhen(text, func(condition *govaluate.EvaluableExpression) (err error) {
		result, err = condition.Eval(bareWords{})
		return err
	})
	if err != nil {
		return false, whenError(text, err)
	}
	holds, ok := result.(bool)
	if !ok {
		return false, whenError(text, notBoolean(result))
	}
	return holds, nil
}

// CheckWhen checks the syntax of a `when` condition that may still hold tags.
func CheckWhen(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	masked := whenString.ReplaceAllStringFunc(withPlaceholders(text, true, func(tag) bool { return true }), func(s string) string {
		if strings.Contains(s, placeholder) {
			return "'text'"
		}
		return s
	})
	err := tryInterpretations(whenPlaceholder.ReplaceAllString(masked, placeholder), func(candidate string) error {
		return withWhen(candidate, func(*govaluate.EvaluableExpression) error { return nil })
	})
	if err != nil {
		return whenError(text, err)
	}
	return nil
}

func whenError(text string, err error) error {
	return fmt.Errorf("invalid when condition `%s`: %w", excerpt(text), err)
}

// bareWords gives govaluate its variables: each unquoted word is the string that it spells.
type bareWords struct{}

func (bareWords) Get(word string) (any, error) { return word, nil }

// withWhen parses text and hands it to use. It recovers, because govaluate panics on some bad input, in parsing and in evaluating.
func withWhen(text string, use func(*govaluate.EvaluableExpression) error) (err error) {
	if err := checkWhenCost(text); err != nil {
		return err
	}
	defer func() {
		if recover() != nil {
			err = errors.New("an operand is missing or misplaced")
		}
	}()
	condition, err := govaluate.NewEvaluableExpression(whenString.ReplaceAllStringFunc(text, pinToUTC))
	if err == nil {
		condition, err = withLists(condition)
	}
	if err == nil {
		err = use(condition)
	}
	if err != nil {
		return errors.New(reword(err.Error()))
	}
	return nil
}

// withLists makes the parentheses after each `in` a list. govaluate does that only if they hold a comma, so this adds the
// element NaN, which equals nothing. It also refuses a word with a dot, which govaluate takes for a field of a Go struct.
func withLists(condition *govaluate.EvaluableExpression) (*govaluate.EvaluableExpression, error) {
	nan := govaluate.ExpressionToken{Kind: govaluate.NUMERIC, Value: math.NaN()}
	comma := govaluate.ExpressionToken{Kind: govaluate.SEPARATOR, Value: ","}
	var tokens []govaluate.ExpressionToken
	var previous govaluate.ExpressionToken
	var isList []bool // for each open parenthesis
	for _, token := range condition.Tokens() {
		switch token.Kind {
		case govaluate.ACCESSOR:
			return nil, errors.New(quoteDots)
		case govaluate.CLAUSE:
			isList = append(isList, previous.Kind == govaluate.COMPARATOR && previous.Value == "in")
		case govaluate.CLAUSE_CLOSE:
			last := len(isList) - 1
			if isList[last] && previous.Kind == govaluate.CLAUSE {
				tokens = append(tokens, nan)
			}
			if isList[last] {
				tokens = append(tokens, comma, nan)
			}
			isList = isList[:last]
		default:
		}
		tokens = append(tokens, token)
		previous = token
	}
	if len(tokens) == len(condition.Tokens()) {
		return condition, nil
	}
	return govaluate.NewEvaluableExpressionFromTokens(tokens)
}

const quoteDots = "a word has a dot in it (quote a value that is not one word)"

var badTransition = regexp.MustCompile(`(?s)^Cannot transition token types from \w+ \[(.*)\] to \w+ \[(.*)\]$`)

// reword puts govaluate's messages in the terms of the person who wrote the condition.
func reword(message string) string {
	if strings.HasPrefix(message, "Unable to access") || strings.HasPrefix(message, "Hanging accessor") {
		return quoteDots
	}
	if m := badTransition.FindStringSubmatch(message); m != nil {
		// govaluate prints a parenthesis as its character code.
		for i, kind := range []string{"from", "to"} {
			if strings.Contains(message, kind+" CLAUSE [") {
				m[i+1] = "("
			} else if strings.Contains(message, kind+" CLAUSE_CLOSE [") {
				m[i+1] = ")"
			}
		}
		message = fmt.Sprintf("%q cannot follow %q (quote a value that is empty or is not one word)", m[2], m[1])
		if m[1] == "<nil>" {
			message = fmt.Sprintf("it cannot begin with %q (quote a value that may be empty)", m[2])
		}
	}
	return excerpt(strings.ReplaceAll(message, placeholder, "{{...}}"))
}

// pinToUTC gives a zone to a quoted date that has none, which govaluate would read in the machine's.
func pinToUTC(literal string) string {
	if len(literal) > len(time.UnixDate)+16 || !strings.ContainsAny(literal, "-:") {
		return literal
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.ANSIC, time.UnixDate, time.Kitchen} {
		if t, err := time.ParseInLocation(layout, literal[1:len(literal)-1], time.UTC); err == nil {
			return "'" + t.Format(time.RFC3339Nano) + "'"
		}
	}
	return literal
}

// checkWhenCost holds a condition to the same budget as an expression. A condition has no loops, so its text shows its cost:
// each operator makes govaluate recurse, + copies, and =~ searches.
func checkWhenCost(text string) error {
	if err := limits.ParameterBytes.Check("the condition", len(text)); err != nil {
		return err
	}
	var b budget
	for at, tokens := 0, 1; at < len(text); tokens++ {
		if err := limits.ExpressionNodes.Check("the condition's size", tokens); err != nil {
			return err
		}
		token := whenToken.FindString(text[at:])
		at += len(token)
		var err error
		switch strings.TrimSpace(token) {
		case "+", `\+`:
			err = b.spend(cost{bytes: float64(len(text))})
		case "~", `\~`:
			err = b.chargeWhenPattern(text[at:], len(text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// chargeWhenPattern charges for the pattern with which rest begins.
func (b *budget) chargeWhenPattern(rest string, textBytes int) error {
	rest = strings.TrimSpace(rest)
	if span := whenString.FindStringIndex(rest); span != nil && span[0] == 0 &&
		!strings.HasPrefix(strings.TrimSpace(rest[span[1]:]), "+") {
		_, err := b.chargePattern(whenEscape.ReplaceAllString(rest[1:span[1]-1], "$1"), textBytes)
		return err
	}
	// The pattern is a word or is computed. Assume the worst: that it is all of rest, and that each {n} repeats 1,000 times.
	states := float64(len(rest)) * float64(1+1000*strings.Count(rest, "{"))
	return b.spend(cost{operations: states * (1 + readCost(textBytes).operations)})
}
