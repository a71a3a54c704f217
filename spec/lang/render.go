package lang

import (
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

func (e *Evaluator) render(text string, nesting bool) (Rendered, error) {
	if !strings.Contains(text, "{{") {
		return Rendered{Text: text}, checkRendered(len(text))
	}
	var out strings.Builder
	copied, late := 0, false
	for t := range tags(text, nesting) {
		value, err := e.renderTag(t, text[t.start:t.end], nesting)
		if errors.Is(err, ErrLater) {
			value, err, late = Defer(text[t.start:t.end]).Text, nil, true
		}
		if err != nil {
			return Rendered{}, err
		}
		if t.start == 0 && t.end == len(text) {
			return Rendered{Text: value, Late: late}, checkRendered(len(value))
		}
		if err := checkRendered(out.Len() + t.start - copied + len(value)); err != nil {
			return Rendered{}, err
		}
		out.WriteString(text[copied:t.start])
		out.WriteString(value)
		copied = t.end
	}
	if err := checkRendered(out.Len() + len(text) - copied); err != nil {
		return Rendered{}, err
	}
	out.WriteString(text[copied:])
	return Rendered{Text: out.String(), Late: late}, nil
}

func checkRendered(length int) error {
	return limits.TaskBytes.Check("the rendered text", length)
}

// renderTag gives the text that replaces t, which is written as source.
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
		text, err := e.text(body, insertable)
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
