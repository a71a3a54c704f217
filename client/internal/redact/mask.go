// Package redact keeps secrets out of a node's messages and its tasks' logs.
//
// NewMask cuts each secret, in every form in which a shell or JSON may print it, into short pieces.
// A Stream then tests at each byte of a text whether a piece ends there, and replaces what it finds with a mark.
package redact

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// mark stands in for each run of masked bytes.
	mark = "***"
	// shortestBytes keeps values such as "1" and "true" from being masked all over a log.
	shortestBytes = 5
	// A longer line of a secret is looked for in pieces of pieceBytes. That bounds the work for each byte of text,
	// whatever the number and size of the secrets. It also masks most of one that is printed in part.
	pieceBytes = 32
	// spanBytes is the most text that a piece may take up once it is quoted, and so what a Stream holds back.
	spanBytes = 4 * pieceBytes
	// endingBytes at the end of a piece are hashed, to rule out nearly every place in a text without a search.
	endingBytes = 4
)

// Mask hides a set of secrets in text. A nil Mask hides nothing.
type Mask struct {
	pieces map[string]struct{}
	// lengths is indexed by the hash of a piece's ending. Bit n-1 is set if a piece of n bytes has that hash.
	lengths []uint32
	// sortedPieces is worked out at the first Peek, which most tasks never need.
	sortedPieces func() []string
}

// NewMask returns nil if none of the secrets is long enough to be masked.
func NewMask(secrets []string) *Mask {
	if len(secrets) == 0 {
		return nil
	}
	m := &Mask{pieces: map[string]struct{}{}}
	for _, secret := range secrets {
		m.addSecret(strings.TrimSpace(secret))
	}
	if len(m.pieces) == 0 {
		return nil
	}
	m.sortedPieces = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(m.pieces)) })
	m.lengths = make([]uint32, min(max(8*len(m.pieces), 1<<10), 1<<22))
	for piece := range m.pieces {
		m.lengths[m.bucket([]byte(piece[len(piece)-endingBytes:]))] |= 1 << (len(piece) - 1)
	}
	return m
}

// addSecret takes a secret line by line, so that no line of a log has to wait for the next.
func (m *Mask) addSecret(secret string) {
	start := 0
	for line := range strings.Lines(secret) {
		text := strings.TrimSpace(line)
		if len(text) >= shortestBytes {
			m.addForms(text)
		} else if text != "" {
			// A short line counts only after what precedes it in the secret.
			end := start + strings.Index(line, text) + len(text)
			m.addPieces(secret[max(end-pieceBytes, 0):end])
		}
		start += len(line)
	}
}

// addForms adds a line as it is, and as shells and JSON write it. Quotes and backslashes can fall anywhere,
// as in bash's [[ x == \h\u\n... ]], so each form is also looked for with those left out of both it and the text.
func (m *Mask) addForms(line string) {
	goJSON, _ := json.Marshal(line) // Encoding a string never fails.
	forms := []string{
		line,
		strings.Join(strings.Fields(line), " "), // an unquoted variable
		strings.ReplaceAll(line, `'`, `'\''`),
		strings.ReplaceAll(line, `'`, `'"'"'`),
		backslashed.Replace(line),
		ansiQuoted.Replace(line),
		trimQuotes(strconv.QuoteToASCII(line)),
		trimQuotes(string(goJSON)),
	}
	for _, form := range slices.Compact(forms) {
		m.addPieces(form)
		m.addPieces(string(slices.DeleteFunc([]byte(form), isQuoting)))
	}
}

func trimQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

func isQuoting(b byte) bool { return b == '\\' || b == '\'' || b == '"' }

var backslashed = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`)

// ansiQuoted gives the inside of Bash's $'...'.
var ansiQuoted = func() *strings.Replacer {
	pairs := []string{`\`, `\\`, `'`, `\'`, "\t", `\t`}
	for b := 0x7f; b <= 0xff; b++ {
		pairs = append(pairs, string([]byte{byte(b)}), fmt.Sprintf(`\%o`, b))
	}
	return strings.NewReplacer(pairs...)
}()

func (m *Mask) addPieces(text string) {
	if len(text) < shortestBytes {
		return
	}
	for end := pieceBytes; end < len(text); end += pieceBytes {
		m.pieces[text[end-pieceBytes:end]] = struct{}{}
	}
	m.pieces[text[max(len(text)-pieceBytes, 0):]] = struct{}{}
}

func (m *Mask) bucket(ending []byte) int {
	const spread = 2654435761 // Knuth's multiplicative hash
	return int(uint64(binary.LittleEndian.Uint32(ending)*spread) * uint64(len(m.lengths)) >> 32)
}

// longestAtEnd returns the length of the longest piece that text ends with, or 0. text has at least endingBytes.
func (m *Mask) longestAtEnd(text []byte) int {
	for lengths := m.lengths[m.bucket(text[len(text)-endingBytes:])]; lengths != 0; {
		n := bits.Len32(lengths)
		lengths &^= 1 << (n - 1)
		if n > len(text) {
			continue
		}
		if _, found := m.pieces[string(text[len(text)-n:])]; found {
			return n
		}
	}
	return 0
}

// Text masks a whole text.
func (m *Mask) Text(text string) string {
	if m == nil {
		return text
	}
	s := Stream{Mask: m}
	decided := string(s.Next([]byte(text)))
	return decided + string(s.End())
}

// Stream masks a text that comes in parts. What it gives does not depend on where they are split.
type Stream struct {
	Mask *Mask
	// text is the end of what has come, of which the first sent bytes have been passed on. hidden has a flag for each byte.
	text   []byte
	hidden []bool
	sent   int
	// bare is the text without its quotes and backslashes, and places has the index in text of each byte.
	bare   []byte
	places []int
	// marked is set if the last thing passed on was a mark.
	marked bool
	out    []byte
}

// Next takes the next part, and returns the masked text that later parts cannot change. That includes every complete line.
// The bytes are valid until the next call.
func (s *Stream) Next(data []byte) []byte {
	if s.Mask == nil {
		return data
	}
	known := len(s.text)
	s.text, s.hidden = append(s.text, data...), append(s.hidden, make([]bool, len(data))...)
	for end := max(known+1, shortestBytes); end <= len(s.text); end++ {
		s.hide(end-s.Mask.longestAtEnd(s.text[:end]), end)
	}
	if slices.ContainsFunc(s.text, isQuoting) {
		s.hideQuoted(known)
	}
	keepFrom := max(len(s.text)-spanBytes, 0)
	out := s.emit(max(keepFrom, bytes.LastIndexByte(s.text, '\n')+1))
	s.text, s.hidden = append(s.text[:0], s.text[keepFrom:]...), append(s.hidden[:0], s.hidden[keepFrom:]...)
	s.sent -= keepFrom
	return out
}

// hideQuoted hides the pieces that end after the first known bytes, and that quotes or backslashes break up.
func (s *Stream) hideQuoted(known int) {
	s.bare, s.places = s.bare[:0], s.places[:0]
	first := 0
	for place, b := range s.text {
		if isQuoting(b) {
			continue
		}
		s.bare, s.places = append(s.bare, b), append(s.places, place)
		for place-s.places[first] >= spanBytes {
			first++
		}
		if place < known || len(s.bare)-first < shortestBytes {
			continue
		}
		if n := s.Mask.longestAtEnd(s.bare[first:]); n > 0 {
			s.hide(s.places[len(s.places)-n], place+1)
		}
	}
}

// hide leaves earlier lines as they are, since they may have been passed on already.
func (s *Stream) hide(start, end int) {
	for i := end - 1; i >= start && s.text[i] != '\n'; i-- {
		s.hidden[i] = true
	}
}

// End returns what was held back.
func (s *Stream) End() []byte { return s.emit(len(s.text)) }

// emit returns the unsent text up to end, with a mark for each run of hidden bytes.
func (s *Stream) emit(end int) []byte {
	s.out = s.out[:0]
	for ; s.sent < end; s.sent++ {
		if !s.hidden[s.sent] {
			s.out = append(s.out, s.text[s.sent])
		} else if !s.marked {
			s.out = append(s.out, mark...)
		}
		s.marked = s.hidden[s.sent]
	}
	return s.out
}

// URL drops the URL from an error, as it may hold a secret.
func URL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
