package document

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// appendJSON writes n as compact JSON with sorted keys, which is how a loop shows an item.
func (d *decoder) appendJSON(out []byte, n *node) []byte {
	if n.kind == stringKind {
		return appendQuoted(out, n.text)
	}
	if n.isScalar() {
		return append(out, d.read(n)...)
	}
	order := make([]int, len(n.items))
	for i := range order {
		order[i] = i
	}
	brackets := "[]"
	if n.kind == mapKind {
		brackets = "{}"
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(n.keys[a].text, n.keys[b].text) })
	}
	out = append(out, brackets[0])
	for written, i := range order {
		if written > 0 {
			out = append(out, ',')
		}
		if n.kind == mapKind {
			out = append(appendQuoted(out, n.keys[i].text), ':')
		}
		out = d.appendJSON(out, n.items[i])
	}
	return append(out, brackets[1])
}

// appendQuoted escapes as encoding/json does, but leaves <, > and & as they are.
func appendQuoted(out []byte, s string) []byte {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, r := range s {
		switch i := strings.IndexRune(special, r); {
		case i >= 0:
			out = append(out, '\\', letters[i])
		case r < ' ' || r == '\u2028' || r == '\u2029':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
