package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"

	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLogsReadAgainRepeatNoLine(t *testing.T) {
	// Each word is a step's letter and a line's time.
	fresh := func(positions *logPositions, lines string) string {
		var kept []string
		for word := range strings.FieldsSeq(lines) {
			if positions.advance(api.LogLine{Step: word[:1], Time: time.Unix(int64(word[1]-'0'), 0)}) {
				kept = append(kept, word)
			}
		}
		positions.rewind()
		return strings.Join(kept, " ")
	}
	positions := &logPositions{streams: map[logStream]*logPosition{}}
	equal(t, "a1 a2 a2 b3", fresh(positions, "a1 a2 a2 b3"))
	equal(t, "", fresh(positions, "a1 a2"))
	equal(t, "a2 a4 c1", fresh(positions, "b3 a1 a2 a2 a2 a4 c1"))

	tailed := &logPositions{streams: map[logStream]*logPosition{}, floor: time.Unix(5, 0)}
	equal(t, "a2 a6", fresh(tailed, "a2 a6"))
	equal(t, "a7 b8", fresh(tailed, "a1 a2 a2 a6 a7 b3 b8"))
}
