package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
)

// Text is a part of one line, in several colours.
type Text []span

type span struct {
	color Color
	text  string
}

func paint(color Color, text string) Text { return Text{{color, OneLine(text)}} }
func plain(text string) Text              { return paint(Plain, text) }
func join(parts ...Text) Text             { return slices.Concat(parts...) }

func (t Text) width() int {
	total := 0
	for _, s := range t {
		total += uniseg.StringWidth(s.text)
	}
	return total
}

// truncate cuts the text to the width, marking the cut.
func (t Text) truncate(width int) Text {
	if t.width() <= width {
		return t
	}
	var kept Text
	room := width - 1
	for _, s := range t {
		for clusters := uniseg.NewGraphemes(s.text); clusters.Next(); {
			room -= clusters.Width()
			if room < 0 {
				cut, _ := clusters.Positions()
				return append(kept, span{s.color, s.text[:cut] + "…"})
			}
		}
		kept = append(kept, s)
	}
	return kept
}

func (t Text) pad(width int) Text {
	return join(t, Text{{text: strings.Repeat(" ", max(0, width-t.width()))}})
}

// escapes matches whole CSI and OSC sequences. Removing only the escape character would leave their printable parts behind.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)`)

// Printable removes all that could control a terminal. Tabs and newlines stay.
func Printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		if r != '\t' && r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
}

var breaks = strings.NewReplacer("\t", " ", "\n", " ")

// OneLine is Printable with spaces for tabs and newlines.
func OneLine(text string) string { return breaks.Replace(Printable(text)) }

// Duration gives a length of time in at most two units.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
}

func wholeSeconds(d time.Duration) string { return Duration(d.Truncate(time.Second)) }

// elapsed is how long something ran or has been running, or empty if it has not started.
func elapsed(started, finished, now time.Time) string {
	switch {
	case started.IsZero():
		return ""
	case finished.IsZero():
		return Duration(now.Sub(started))
	default:
		return Duration(finished.Sub(started))
	}
}

// Count gives a number with its noun, which takes an s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
