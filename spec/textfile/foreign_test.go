package textfile

import (
	"strings"
	"testing"
)

func TestAForeignFileIsKnownWithoutReadingItAll(t *testing.T) {
	for _, kind := range foreign {
		text := strings.NewReader(strings.Repeat("x", 1000))
		if kind.start.MatchReader(text) || text.Len() < 990 {
			t.Errorf("%s matched, or read all but %d bytes", kind.start, text.Len())
		}
	}
}
