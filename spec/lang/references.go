package lang

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// Reference is one use of a variable.
type Reference struct {
	// Name is dotted. In an expression it is the longest member path that is written out:
	// steps['a-b'].outputs.result gives steps.a-b.outputs.result.
	Name string
	// Offset is the byte offset of the tag in the text.
	Offset int
	// Expression is set inside an expression, where Name may also be a map of variables.
	Expression bool
	// Optional is set if the use is guarded by ??, ?., `in` or a comparison with nil.
	Optional bool
	// Dynamic is set if Name is only a prefix, because a nested tag or a computed index follows.
	Dynamic bool
	// Spaced is set for a simple tag with a space after its braces, the habit of other template languages.
	Spaced bool
}

// placeholder stands for a tag in a text that is checked before it can be rendered.
const placeholder = "some_tag_here"

var (
	plainName = regexp.MustCompile(`^\s*[\w./-]+\s*$`)
	// placeholderWord is a word or number that a tag is part of.
	placeholderWord   = regexp.MustCompile(`\w*` + placeholder + `\w*`)
	placeholderNumber = regexp.MustCompile(`\b(\d+\.` + placeholder + `|` + placeholder + `\.\d+)\b`)
)

// References lists the variables that the tags of text use, foreign simple tags included.
// The error is that of the first expression with bad syntax or an unknown function;
// the references of the other tags come with it.
func References(text string) ([]Reference, error) {
	var c collector
	for t := range tags(text, true) {
		c.add(t, 0, true)
	}
	return c.references, c.err
}

// ExpressionReferences is References for a bare expression.
func ExpressionReferences(expression string) ([]Reference, error) {
	p, err := compile(expression, nil)
	if err != nil {
		return nil, fmt.Errorf("invalid expression `%s`: %w", excerpt(expression), err)
	}
	return p.references, nil
}

// collector gathers the references of a text's tags, and the first error.
type collector struct {
	references []Reference
	err        error
}

// add collects the references of one tag. base is the offset of the text that the tag was found in.
func (c *collector) add(t tag, base int, nesting bool) {
	body := t.body
	if nesting {
		body = c.addInner(t, base)
	}
	if !t.expression {
		name, dynamic := knownPrefix(strings.TrimSpace(body))
		if name != "" {
			c.references = append(c.references, Reference{Name: name, Offset: base + t.start, Dynamic: dynamic, Spaced: strings.HasPrefix(t.body, " ")})
		}
		return
	}
	if body != t.body {
		body = placeholderNumber.ReplaceAllString(placeholderWord.ReplaceAllString(body, placeholder), placeholder)
	}
	err := tryInterpretations(body, func(candidate string) error {
		p, err := compile(candidate, nil)
		if err != nil {
			return err
		}
		for _, reference := range p.references {
			reference.Offset = base + t.start
			c.references = append(c.references, reference)
		}
		return nil
	})
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("invalid expression {{=%s}}: %w", excerpt(t.body), err)
	}
}

// addInner collects the references of the tags inside outer, and returns its body with placeholders for them.
func (c *collector) addInner(outer tag, base int) string {
	base += outer.end - len("}}") - len(outer.body)
	return withPlaceholders(outer.body, false, func(t tag) bool {
		if outer.expression && !t.expression && !plainName.MatchString(t.body) {
			return false // the expression's own braces, as in map(list, {{key: #}})
		}
		c.add(t, base, false)
		return true
	})
}

// withPlaceholders replaces each tag for which choose returns true by a placeholder.
func withPlaceholders(text string, nesting bool, choose func(tag) bool) string {
	var out strings.Builder
	copied := 0
	for t := range tags(text, nesting) {
		if choose(t) {
			out.WriteString(text[copied:t.start] + placeholder)
			copied = t.end
		}
	}
	return out.String() + text[copied:]
}

// tryInterpretations calls try on text, where each placeholder parses as an operand. A tag may also yield an operator, so it
// then tries the text with one placeholder at a time replaced by ==. If all fail, it returns the first error.
func tryInterpretations(text string, try func(string) error) error {
	const attempts = 8
	err := try(text)
	for n, at := 0, 0; err != nil && n < attempts; n++ {
		skip := strings.Index(text[at:], placeholder)
		if skip < 0 {
			break
		}
		at += skip + len(placeholder)
		if err := try(text[:at-len(placeholder)] + "==" + text[at:]); err == nil {
			return nil
		}
	}
	return err
}

// knownPrefix cuts a dotted name before the first member that holds a placeholder.
func knownPrefix(name string) (prefix string, cut bool) {
	before, _, cut := strings.Cut(name, placeholder)
	if !cut {
		return name, false
	}
	return before[:max(strings.LastIndexByte(before, '.'), 0)], true
}

// referenceTo names the part of a member path that is known without evaluating it.
func referenceTo(path []ast.Node) Reference {
	var names []string
	computed := false
	for _, member := range path {
		name, ok := member.(*ast.StringNode)
		if !ok {
			_, index := member.(*ast.IntegerNode)
			computed = !index
			break
		}
		names = append(names, name.Value)
	}
	name, cut := knownPrefix(strings.Join(names, "."))
	return Reference{Name: name, Expression: true, Dynamic: computed || cut}
}
