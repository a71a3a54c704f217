package structs

import (
	"slices"
	"unicode/utf8"
)

// LogTail is the end of a failed task's log. It is stored with the task's step, so that it outlives the node. It is never changed.
type LogTail struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Lines []TailLine
	// Cut is set if the log had more than these lines.
	Cut bool
}

// TailLine is one line of a LogTail, without its newline.
type TailLine struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At     Time
	Stderr bool
	Text   string
	// Partial is set if the line goes on in the next one of the same stream.
	Partial bool
}

// TailLineBytes is what a line counts for besides its text.
const TailLineBytes = 32

// Bytes is the size by which tails are limited. It is zero for nil.
func (t *LogTail) Bytes() (n int) {
	if t == nil {
		return 0
	}
	for _, line := range t.Lines {
		n += TailLineBytes + len(line.Text)
	}
	return n
}

// Last returns as much of the tail's end as fits in size bytes, or nil if that is nothing. "..." marks a line that has lost its start.
func (t *LogTail) Last(size int) *LogTail {
	if t == nil {
		return nil
	}
	const cutMark = "..."
	last := &LogTail{Cut: t.Cut}
	for _, line := range slices.Backward(t.Lines) {
		size -= TailLineBytes
		if len(line.Text) <= size {
			last.Lines = append(last.Lines, line)
			size -= len(line.Text)
			continue
		}
		last.Cut = true
		start := len(line.Text) - size + len(cutMark)
		for start < len(line.Text) && !utf8.RuneStart(line.Text[start]) {
			start++
		}
		if start < len(line.Text) {
			line.Text = cutMark + line.Text[start:]
			last.Lines = append(last.Lines, line)
		}
		break
	}
	if len(last.Lines) == 0 {
		return nil
	}
	slices.Reverse(last.Lines)
	return last
}
