// Package render turns what the API returns into text for people: step trees, tables, log lines and a live screen.
// Text that comes from a workflow is never trusted to be free of control characters.
//
// Each drawing is a method of Style that returns lines. Start reading at Style, Text and table.go.
package render

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/weirflow/weir/api"
)

// Style says what an output can show. The zero value is a file or a pipe, with no colour and no bounds.
type Style struct {
	Terminal bool
	Color    bool
	// Width and Height are in cells, or zero for no bound.
	Width, Height int
}

// Detect returns the style of w as it is now.
func Detect(w io.Writer) Style {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return Style{}
	}
	style := Style{Terminal: true, Color: os.Getenv("NO_COLOR") == "", Width: 80, Height: 24}
	if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
		style.Width, style.Height = width, height
	}
	return style
}

// Color is an SGR parameter.
type Color string

// The colours, all from the terminal's own palette so that they suit its background.
const (
	Plain   Color = ""
	Bold    Color = "1"
	Faint   Color = "2"
	Red     Color = "31"
	Green   Color = "32"
	Yellow  Color = "33"
	Blue    Color = "34"
	Magenta Color = "35"
	Cyan    Color = "36"
)

// Paint colours text, if the style has colour.
func (s Style) Paint(color Color, text string) string {
	if !s.Color || color == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// line draws text within the width. The last column stays free, since terminals differ on when a full line wraps.
func (s Style) line(t Text) string {
	if s.Width > 0 {
		t = t.truncate(s.Width - 1)
	}
	var b strings.Builder
	for _, span := range t {
		b.WriteString(s.Paint(span.color, span.text))
	}
	return strings.TrimRight(b.String(), " ")
}

// unbounded is the style for lines that may wrap.
func (s Style) unbounded() Style {
	s.Width, s.Height = 0, 0
	return s
}

// phaseSymbol gives each phase a symbol of its own, so that colour is never the only sign.
func phaseSymbol(phase api.Phase) (symbol string, color Color) {
	switch phase {
	case api.Succeeded:
		return "✔", Green
	case api.Failed:
		return "✖", Red
	case api.Errored:
		return "⚠", Red
	case api.Running:
		return "●", Cyan
	case api.Skipped:
		return "○", Faint
	case api.Omitted:
		return "⊘", Faint
	default:
		return "◷", Yellow
	}
}

func phaseText(phase api.Phase) Text {
	symbol, color := phaseSymbol(phase)
	return paint(color, symbol+" "+string(phase))
}
