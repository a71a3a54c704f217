package lang

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// Rendered is a text with its tags replaced.
type Rendered struct {
	Text string
	// Late is set if a tag was left because of ErrLater. Text is then for Complete or AsWritten.
	Late bool
}

// Render replaces the tags of text. A value is inserted once and never scanned again.
// The expressions of one text share one budget.
func (e *Evaluator) Render(text string, s Scope) (Rendered, error) {
	e.begin(s)
	defer e.end()
	return e.render(text, true)
}

// render replaces the tags of text. If nesting is set, a tag may hold other tags, which are rendered first.
func (e *Evaluator) render(text string, nesting bool) (Rendered, error) {
	if !strings.Contains(text, "{{") {
		return Rendered{Text: text}, checkRendered(len(text))
	}
	var out lateBuilder
	copied := 0
	for t := range tags(text, nesting) {
		value, err := e.tagValue(t, text[t.start:t.end], nesting)
		if err != nil {
			return Rendered{}, err
		}
		if t.start == 0 && t.end == len(text) {
			return value, checkRendered(len(value.Text))
		}
		if err := cmp.Or(out.add(Rendered{Text: text[copied:t.start]}), out.add(value)); err != nil {
			return Rendered{}, err
		}
		copied = t.end
	}
	if err := out.add(Rendered{Text: text[copied:]}); err != nil {
		return Rendered{}, err
	}
	return out.rendered(), nil
}

// tagValue wraps renderTag. It tells an Observer about the tag, and marks the result as late if it is.
func (e *Evaluator) tagValue(t tag, source string, outermost bool) (Rendered, error) {
	if outermost {
		e.lateTexts = nil
	}
	observer, observed := e.scope.(Observer)
	observed = observed && t.expression && outermost && len(e.outer) == 0
	if observed {
		observer.BeginExpression()
	}
	value, err := e.renderTag(t, source, outermost)
	if observed {
		observer.EndExpression(value)
	}
	switch {
	case errors.Is(err, ErrLater):
		return Defer(source), nil
	case err == nil && outermost && len(e.lateTexts) > 0:
		return keepLateParts(value, e.lateTexts), nil
	}
	return Rendered{Text: value}, err
}

func checkRendered(length int) error {
	return limits.TaskBytes.Check("the rendered text", length)
}

// renderTag returns the text that replaces t. source is the tag as written, which stays if it is not one of Weir's.
func (e *Evaluator) renderTag(t tag, source string, nesting bool) (string, error) {
	body := t.body
	if nesting {
		inner, err := e.render(body, false)
		if err != nil {
			return "", err
		}
		if inner.Late {
			return "", ErrLater
		}
		body = inner.Text
	}
	if t.expression {
		text, err := e.evaluateText(body, formatForTag)
		if err != nil {
			return "", fmt.Errorf("failed to evaluate {{=%s}}: %w", excerpt(body), err)
		}
		return text, nil
	}
	name := strings.TrimSpace(body)
	value, err := e.scope.Lookup(name)
	switch {
	case err == nil:
		return value, nil
	case !errors.Is(err, ErrUnknown) || IsVariable(name):
		return "", fmt.Errorf("failed to resolve {{%s}}: %w", excerpt(name), err)
	case body == t.body:
		return source, nil
	}
	return "{{" + body + "}}", nil
}
