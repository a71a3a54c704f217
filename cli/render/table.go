package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// gap is the number of spaces between two columns.
const gap = 2

// columns aligns rows of cells, which all have the same length.
func (s Style) columns(rows [][]Text) []string {
	if len(rows) == 0 {
		return nil
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line Text
		for i, cell := range row[:len(row)-1] {
			line = append(line, cell.pad(widths[i]+gap)...)
		}
		lines[r] = s.line(trimEnd(append(line, row[len(row)-1]...)))
	}
	return lines
}

// trimEnd drops the padding before empty last cells, which must not count against the width.
func trimEnd(t Text) Text {
	for len(t) > 0 && strings.TrimSpace(t[len(t)-1].text) == "" {
		t = t[:len(t)-1]
	}
	return t
}

func heading(titles ...string) []Text {
	row := make([]Text, len(titles))
	for i, title := range titles {
		row[i] = paint(Faint, title)
	}
	return row
}

// namespaced drops the first column, which is the namespace, unless it is wanted.
func namespaced(rows [][]Text, wanted bool) [][]Text {
	if !wanted {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

// orDash fills an empty cell, so that a script finds every column at the same word in each row.
func orDash(cell string) string { return cmp.Or(cell, "-") }

func cells(texts ...string) []Text {
	row := make([]Text, len(texts))
	for i, text := range texts {
		row[i] = plain(orDash(text))
	}
	return row
}

// Fields are named values, one a line.
type Fields struct{ rows [][]Text }

// Add adds a value, unless it is empty.
func (f *Fields) Add(name, value string) {
	if value != "" {
		f.add(name, plain(value))
	}
}

func (f *Fields) add(name string, value Text) {
	if name != "" {
		name += ":"
	}
	f.rows = append(f.rows, []Text{paint(Faint, name), value})
}

func (f *Fields) addAll(name string, values []string) {
	for _, value := range values {
		f.add(name, plain(value))
		name = ""
	}
}

// Fields draws named values. Long ones wrap, since this is where one comes to read them.
func (s Style) Fields(f Fields) []string { return s.unbounded().columns(f.rows) }

func pairs(m map[string]string) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, key+"="+m[key])
	}
	return list
}

// Paragraphs joins the blocks that are not empty, with a blank line between.
func Paragraphs(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}
