package render

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
)

func TestOnlyALaterAttemptOrRunIsMarked(t *testing.T) {
	for want, line := range map[string]api.LogLine{
		"s: ":                    {Retries: []int{0, 0}},
		"[retry 2] s: ":          {Retries: []int{2}},
		"[retry 1.0] s: ":        {Retries: []int{1, 0}},
		"[rerun 1] s: ":          {Rerun: 1, Retries: []int{0}},
		"[rerun 3, retry 1] s: ": {Rerun: 3, Retries: []int{1}},
	} {
		line.Step = "s"
		if got := (Style{}).Log(line, false); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnfinishedLineIsRedrawnUntilItIsWhole(t *testing.T) {
	var out strings.Builder
	style := Style{Terminal: true, Width: 12, Height: 24}
	screen := NewScreen(&out, func() Style { return style })
	screen.Log(style, api.LogLine{Step: "s", Text: "10%\r\x1b[2J20% of a long way\r", Unfinished: true}, false)
	screen.Log(style, api.LogLine{Step: "s", Text: "10%\rdone"}, false)
	screen.Clear()
	if want := "s: 20% of …\n\r\x1b[1A\x1b[Js: done\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
