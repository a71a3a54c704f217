package lang

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// payForPattern charges for compiling a regular expression and for one search of
// textBytes. It returns the number of states, each of which may have to look at each byte.
func (b *budget) payForPattern(pattern string, textBytes int) (states float64, err error) {
	const parseOperations, compileOperations = 8, 4 // for each byte, and for each state
	if err := b.spend(cost{operations: parseOperations * float64(len(pattern))}); err != nil {
		return 0, err
	}
	if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil { // otherwise its user reports the fault
		states = countStates(tree)
	}
	return states, b.spend(cost{operations: states * (compileOperations + reading(textBytes).operations)})
}

func countStates(tree *syntax.Regexp) float64 {
	states := 1.0
	if tree.Op == syntax.OpLiteral {
		states = float64(len(tree.Rune))
	}
	for _, sub := range tree.Sub {
		states += countStates(sub)
	}
	return states * float64(max(tree.Min, tree.Max, 1))
}

// prepayRegexp is prepay for `matches` and for sprig's functions, whose names come in lower case.
func (e *Evaluator) prepayRegexp(name string, a arguments) error {
	pattern, text := a.text(0), a.text(1)
	switch name {
	case "sprig.regexquotemeta":
		return nil
	case "matches":
		pattern, text = text, pattern
	}
	states, err := e.payForPattern(pattern, len(text))
	if err != nil || len(a) < 3 { // those with a third argument look for every match
		return err
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	found, err := e.rehearse(re, states, text)
	if err != nil {
		return err
	}
	groups := float64(strings.Count(a.text(2), "$"))
	return e.afford(cost{bytes: found*(elementBytes+a.length(2)) + groups*float64(len(text))})
}

// rehearse counts the matches in text and pays for what their searches read. Each search
// may run on to the end before it settles for a short match, so the total can be quadratic.
func (b *budget) rehearse(re *regexp.Regexp, states float64, text string) (found float64, err error) {
	// Each later search starts a byte early and skips it, so that ^ and \b see what went before.
	later, err := regexp.Compile(`(?s:.)(?:` + re.String() + `)`)
	if err != nil {
		return float64(len(text) + 1), b.spend(cost{operations: states * float64(len(text)) * reading(len(text)).operations})
	}
	for at := 0; at < len(text); re = later {
		rest := strings.NewReader(text[at:])
		match := re.FindReaderIndex(rest)
		if err := b.spend(cost{operations: 2 + states*reading(len(text)-at-rest.Len()).operations}); err != nil {
			return 0, err
		}
		if match == nil {
			break
		}
		found++
		if re == later {
			at += max(match[1]-1, 1)
		} else {
			at = max(match[1]-1, 0)
		}
	}
	return found + 1, nil
}
