package structs

import (
	"strings"
	"testing"
)

func TestATailKeepsTheEndThatFits(t *testing.T) {
	whole := &LogTail{Lines: []TailLine{{Text: "first éé"}, {Text: "last"}}}
	for size, want := range map[int]string{
		whole.Bytes():     "first éé|last",
		whole.Bytes() - 1: "cut|...t éé|last",
		whole.Bytes() - 4: "cut|...é|last",
		whole.Bytes() - 6: "cut|last",
		TailLineBytes + 4: "cut|last",
		TailLineBytes:     "",
	} {
		var got []string
		if last := whole.Last(size); last != nil {
			if last.Cut {
				got = append(got, "cut")
			}
			for _, line := range last.Lines {
				got = append(got, line.Text)
			}
		}
		if strings.Join(got, "|") != want || whole.Last(size).Bytes() > size {
			t.Errorf("in %d bytes: got %q, want %q", size, got, want)
		}
	}
}
