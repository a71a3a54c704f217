package tail

import (
	"regexp"
	"strings"

	"github.com/weirflow/weir/structs/msg"
)

// maxParts is how many parts of a long line are matched as one text. That is a mebibyte, and a longer line counts as several.
const maxParts = 16

// filter selects the lines of one log.
type filter struct {
	prefix string
	grep   *regexp.Regexp
	// skip is how many matching lines to drop before any is kept.
	skip int
	// held has, for each stream, the parts so far of a long line.
	held [2][]msg.LogLine
	// gap is set while the reader has yet to be told that lines were rotated away.
	gap bool
}

func streamOf(line msg.LogLine) int {
	if line.Stderr {
		return 1
	}
	return 0
}

// fresh returns a filter that selects the same lines, and has seen none.
func (f *filter) fresh() filter { return filter{prefix: f.prefix, grep: f.grep} }

func (f *filter) matchesAll() bool { return f.prefix == "" && f.grep == nil }

func (f *filter) holdsParts() bool { return len(f.held[0])+len(f.held[1]) > 0 }

// matches tests the text of a line, after the parts that are held of it.
func (f *filter) matches(line msg.LogLine) bool {
	text := line.Text
	if parts := f.held[streamOf(line)]; len(parts) > 0 {
		var whole strings.Builder
		for _, part := range parts {
			whole.WriteString(part.Text)
		}
		text = whole.String() + text
	}
	return strings.HasPrefix(text, f.prefix) && (f.grep == nil || f.grep.MatchString(text))
}

// apply takes the log's next lines, and returns those to send. The parts of a long line are kept or dropped together.
func (f *filter) apply(lines []msg.LogLine) (kept []msg.LogLine) {
	if f.matchesAll() && f.skip == 0 {
		return lines
	}
	for _, line := range lines {
		f.gap = f.gap || line.AfterGap
		held := &f.held[streamOf(line)]
		if f.grep != nil && line.Partial {
			if len(*held) < maxParts-1 {
				*held = append(*held, line)
				continue
			}
			line.Partial = false
		}
		switch matches := f.matches(line); {
		case matches && f.skip > 0:
			f.skip, f.gap = f.skip-1, false
		case matches:
			first := len(kept)
			kept = append(append(kept, *held...), line)
			kept[first].AfterGap, f.gap = f.gap, false
		}
		*held = nil
	}
	return kept
}
