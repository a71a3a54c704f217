package cli

import (
	"bufio"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
)

func TestUnfinishedLinesInAPipe(t *testing.T) {
	// Each word is a step's letter and its text. "…" marks an unfinished line.
	for lines, want := range map[string]string{
		"a1… a1\r2… a1\r2\r3 aend": "a: 1\r2\r3\na: end\n",
		"a1…":                      "a: 1\n",
		"a1… bx a1\r2… a1\r2\r3":   "a: 1\nb: x\na: 2\na: 1\r2\r3\n",
		"a1… b… a12 a3…":           "a: 12\na: 3\n",
		"a1… a… ax":                "a: 1\na: x\n",
	} {
		var got strings.Builder
		out := &logOutput{Writer: bufio.NewWriter(&got), begun: map[logStream]bool{}}
		for word := range strings.SplitSeq(lines, " ") {
			text, unfinished := strings.CutSuffix(word[1:], "…")
			out.add(api.LogLine{Step: word[:1], Text: text, Unfinished: unfinished})
		}
		out.close()
		equal(t, want, got.String())
	}
}
