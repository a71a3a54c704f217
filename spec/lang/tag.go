package lang

import (
	"iter"
	"strings"
)

// tag is one {{name}} or {{=expression}} of a text.
type tag struct {
	start, end int    // the offsets of its first brace and past its last
	body       string // without the braces and the "="
	expression bool
}

// HasTag reports whether text holds a tag of either kind, even one of another template language.
func HasTag(text string) bool {
	for range tags(text, true) {
		return true
	}
	return false
}

// Pieces yields the tags of text and what lies around them, in order, each with whether it is a tag.
func Pieces(text string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		at := 0
		for t := range tags(text, true) {
			if !yield(text[at:t.start], false) || !yield(text[t.start:t.end], true) {
				return
			}
			at = t.end
		}
		yield(text[at:], false)
	}
}

// WholeTag returns the name in text if text is exactly one simple tag, with none inside it.
func WholeTag(text string) (name string, ok bool) {
	if !strings.HasPrefix(text, "{{") {
		return "", false
	}
	s := scanner{text: text}
	t, ok := s.tagAt(0, false)
	if !ok || t.expression || t.end != len(text) {
		return "", false
	}
	return strings.TrimSpace(t.body), true
}

// Matcher returns a test of whether text could become a given string, whatever its tags yield.
func Matcher(text string) func(string) bool {
	var literals []string // what lies before, between and after the tags
	for piece, isTag := range Pieces(text) {
		if !isTag {
			literals = append(literals, piece)
		}
	}
	last := len(literals) - 1
	if last == 0 {
		return func(s string) bool { return s == text }
	}
	return func(s string) bool {
		s, ok := strings.CutPrefix(s, literals[0])
		for i := 1; ok && i < last; i++ {
			_, s, ok = strings.Cut(s, literals[i])
		}
		return ok && strings.HasSuffix(s, literals[last])
	}
}

// tags yields the tags of text in order, in linear time. With nesting, a simple tag may hold others.
func tags(text string, nesting bool) iter.Seq[tag] {
	return func(yield func(tag) bool) {
		s := scanner{text: text}
		for at := 0; ; {
			skip := strings.Index(text[at:], "{{")
			if skip < 0 {
				return
			}
			t, ok := s.tagAt(at+skip, nesting)
			if !ok {
				at += skip + 1
				continue
			}
			if !yield(t) {
				return
			}
			at = t.end
		}
	}
}

// scanner finds tags. It remembers the searches that ran off the end of the text, so that none is repeated.
type scanner struct {
	text       string
	unbalanced bool // an expression's braces or quotes were never closed
	unclosed   bool // the rest of the text has no "}}"
}

// tagAt reads the tag opened by the "{{" at start. A name holds no lone brace, which is
// what tells a tag from the JSON around it.
func (s *scanner) tagAt(start int, nesting bool) (tag, bool) {
	body := start + len("{{")
	if strings.HasPrefix(s.text[body:], "=") {
		return s.expressionAt(start)
	}
	for at := body; ; {
		skip := strings.IndexAny(s.text[at:], "{}")
		if skip < 0 {
			return tag{}, false
		}
		at += skip
		if strings.HasPrefix(s.text[at:], "}}") {
			t := tag{start: start, end: at + len("}}"), body: s.text[body:at]}
			return t, strings.TrimSpace(t.body) != ""
		}
		if !nesting || !strings.HasPrefix(s.text[at:], "{{") {
			return tag{}, false
		}
		inner, ok := s.tagAt(at, false)
		if !ok {
			return tag{}, false
		}
		at = inner.end
	}
}

func (s *scanner) expressionAt(start int) (tag, bool) {
	body := start + len("{{=")
	length := -1
	if !s.unbalanced {
		length = balancedLength(s.text[body:])
		s.unbalanced = length < 0
	}
	if length < 0 && !s.unclosed {
		// End at the first "}}", so that the parser gets to say what is wrong.
		length = strings.Index(s.text[body:], "}}")
		s.unclosed = length < 0
	}
	if length < 0 {
		return tag{}, false
	}
	return tag{start: start, end: body + length + len("}}"), body: s.text[body : body+length], expression: true}, true
}

// balancedLength finds the first "}}" outside an expression's own braces, strings and comments, or -1.
func balancedLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch c := text[i]; {
		case c == '\'' || c == '"' || c == '`':
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' && c != '`' {
					i++
				}
			}
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest, "*/")
			if end < 0 {
				return -1
			}
			i += end + 1
		case strings.HasPrefix(rest, "//"):
			for i+1 < len(text) && text[i+1] != '\n' && !strings.HasPrefix(text[i+1:], "}}") {
				i++
			}
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(rest, "}}"):
			return i
		}
	}
	return -1
}
