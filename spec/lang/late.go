package lang

import "strings"

// lateMark stands on both sides of text whose tags are yet to be rendered, so that what was inserted
// around it is never scanned again. It is a Unicode noncharacter, which no real text holds.
const lateMark = "\uFDD0"

// Defer returns text as if Render had left all its tags for later.
func Defer(text string) Rendered {
	if !HasTag(text) {
		return Rendered{Text: text}
	}
	return Rendered{Text: lateMark + text + lateMark, Late: true}
}

// Complete renders the tags that were left in a late text, and nothing else of it.
func (e *Evaluator) Complete(late string, s Scope) (Rendered, error) {
	var all Rendered
	var out strings.Builder
	for i, part := range strings.Split(late, lateMark) {
		if i%2 == 1 {
			rendered, err := e.Render(part, s)
			if err == nil {
				err = checkRendered(out.Len() + len(rendered.Text))
			}
			if err != nil {
				return Rendered{}, err
			}
			part, all.Late = rendered.Text, all.Late || rendered.Late
		}
		out.WriteString(part)
	}
	all.Text = out.String()
	return all, nil
}

// AsWritten gives up on the tags that are left in a late text, and shows them as they were written.
func AsWritten(late string) string { return strings.ReplaceAll(late, lateMark, "") }
