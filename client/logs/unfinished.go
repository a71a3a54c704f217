package logs

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A line that has no newline yet, such as a progress bar, is shown to readers from memory.
// The files only ever get the whole line, so a finished log does not depend on how fast its task wrote.

// ShowUnfinished lets readers see the stream's unfinished line as it is now, until it is finished.
// more follows what Add has been given, and will be given to Add later.
func (s *Source) ShowUnfinished(stderr bool, more []byte) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	stream := streamOf(stderr)
	text := wholeCharacters(slices.Concat(s.partial[stream], more))
	if len(text) > 0 {
		s.shown[stream] = msg.LogLine{At: structs.TimeOf(time.Now()), Stderr: stderr, Text: s.label + string(text)}
		s.w.changed(nil)
	}
}

// wholeCharacters drops the first bytes of a character whose others have yet to come.
func wholeCharacters(text []byte) []byte {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return text[:start]
		}
	}
	return text
}

// Unfinished returns, for each stream, the unfinished line that any container has shown last.
func (w *Writer) Unfinished() []msg.LogLine {
	w.mu.Lock()
	defer w.mu.Unlock()
	var newest [2]msg.LogLine
	for _, s := range w.sources {
		for stream, line := range s.shown {
			if line.At > newest[stream].At {
				newest[stream] = line
			}
		}
	}
	return slices.DeleteFunc(newest[:], func(line msg.LogLine) bool { return line.At == 0 })
}
