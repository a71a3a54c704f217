package redact

import (
	"slices"
	"strings"
)

// Peek returns, masked, what Next has held back of an unfinished line, up to where a secret may have begun.
// Later calls of Next and End return the same bytes again, whatever follows.
func (s *Stream) Peek() []byte {
	if s.Mask == nil {
		return nil
	}
	ahead := Stream{text: s.text, hidden: s.hidden, sent: s.sent, marked: s.marked}
	return ahead.emit(s.undecidedFrom())
}

// undecidedFrom returns the first place from which the text, with or without its quoting, is the start of a piece. Otherwise it returns the text's end.
func (s *Stream) undecidedFrom() int {
	text := string(s.text)
	bare := string(slices.DeleteFunc([]byte(text), isQuoting))
	for place, b := range s.text {
		if s.Mask.beginsPiece(text[place:]) {
			return place
		}
		if isQuoting(b) {
			continue
		}
		if s.Mask.beginsPiece(bare) {
			return place
		}
		bare = bare[1:]
	}
	return len(text)
}

// beginsPiece reports whether some piece starts with the text and is longer.
func (m *Mask) beginsPiece(text string) bool {
	sorted := m.sortedPieces()
	i, isWhole := slices.BinarySearch(sorted, text)
	if isWhole {
		i++
	}
	return i < len(sorted) && strings.HasPrefix(sorted[i], text)
}
