package lang

import (
	"slices"
	"strings"
)

// A late text has tags that could not be rendered yet, such as {{retries}} in an argument. lateMark stands on both sides of each
// such tag, so that Complete renders only those and never scans the values that were inserted around them. Marks in all other
// text are escaped, so that no value can forge a tag. All three characters are Unicode noncharacters, which ordinary text does not hold.
const (
	lateMark    = "\uFDD0"
	escapeMark  = "\uFDD1"
	escapedMark = escapeMark + "\uFDD2"
)

var (
	escaper   = strings.NewReplacer(lateMark, escapedMark, escapeMark, escapeMark+escapeMark)
	unescaper = strings.NewReplacer(escapedMark, lateMark, escapeMark+escapeMark, escapeMark, lateMark, "")
)

func escapeMarks(text string) string {
	if !strings.Contains(text, lateMark) && !strings.Contains(text, escapeMark) {
		return text
	}
	return escaper.Replace(text)
}

// Defer returns text as if Render had left all its tags for later.
func Defer(text string) Rendered {
	if !HasTag(text) {
		return Rendered{Text: text}
	}
	return Rendered{Text: lateMark + escapeMarks(text) + lateMark, Late: true}
}

// AsWritten gives up on the tags that are left, and shows them as they were written.
func (r Rendered) AsWritten() string {
	if !r.Late {
		return r.Text
	}
	return unescaper.Replace(r.Text)
}

// Complete renders the tags that were left in a late text, and nothing else of it.
// A Scope may answer with the result's Text, which makes the text that asked for it late too.
func (e *Evaluator) Complete(late string, s Scope) (Rendered, error) {
	var out lateBuilder
	for i, part := range strings.Split(late, lateMark) {
		piece := Rendered{Text: unescaper.Replace(part)}
		if i%2 == 1 {
			var err error
			if piece, err = e.Render(piece.Text, s); err != nil {
				return Rendered{}, err
			}
		}
		if err := out.add(piece); err != nil {
			return Rendered{}, err
		}
	}
	all := out.rendered()
	if all.Late && e.scope != nil {
		e.lateTexts = append(e.lateTexts, all.Text)
	}
	return all, nil
}

// keepLateParts returns a tag's value as a late text, given the late texts that the tag has read. An expression can mix those
// with any other text, so a part stays marked only if one of them has exactly that part.
func keepLateParts(value string, lateTexts []string) Rendered {
	var known []string
	for _, text := range lateTexts {
		if text == value {
			return Rendered{Text: value, Late: true}
		}
		for i, part := range strings.Split(text, lateMark) {
			if i%2 == 1 {
				known = append(known, part)
			}
		}
	}
	var out strings.Builder
	parts := strings.Split(value, lateMark)
	out.WriteString(parts[0])
	for i := 1; i < len(parts); i++ {
		if i+1 < len(parts) && slices.Contains(known, parts[i]) {
			out.WriteString(lateMark + parts[i] + lateMark)
			i++
		}
		out.WriteString(parts[i])
	}
	return Rendered{Text: out.String(), Late: true}
}

// lateBuilder joins texts. The result is late if any of them is, and the marks in the others are then escaped.
type lateBuilder struct {
	text strings.Builder
	late bool
}

func (b *lateBuilder) add(piece Rendered) error {
	if err := checkRendered(b.text.Len() + len(piece.Text)); err != nil {
		return err
	}
	switch {
	case piece.Late && !b.late:
		before := escapeMarks(b.text.String())
		b.text.Reset()
		b.text.WriteString(before)
		b.late = true
	case b.late && !piece.Late:
		piece.Text = escapeMarks(piece.Text)
	}
	b.text.WriteString(piece.Text)
	return nil
}

func (b *lateBuilder) rendered() Rendered { return Rendered{Text: b.text.String(), Late: b.late} }
