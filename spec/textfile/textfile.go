// Package textfile holds what all readers of users' files share: manifests, stubs, parameters, jobspecs and agent config. Decode
// turns a file into plain UTF-8 text, and a Report collects its faults.
package textfile

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NoBreakSpace is the message for what pasting from a web page most often leaves behind.
const NoBreakSpace = "the line has a no-break space (U+00A0): use plain spaces"

// Decode returns the text in UTF-8, with no byte order marks and with \n at the ends of lines.
// data must be UTF-8, or UTF-16 that starts with a byte order mark.
func Decode(data []byte) ([]byte, *Fault) {
	const advice = "this character is not UTF-8 text: save the file as UTF-8"
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, faultAt(nil, 0, advice)
	}
	// Text mode on Windows doubles the CR of a CRLF. Files that were joined end to end have a mark at each seam.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	// No text has a NUL, but UTF-16 without its mark and UTF-32 have many.
	unreadable := bytes.IndexByte(text, 0)
	if !utf8.Valid(data) {
		// U+FFFD matches both invalid UTF-8 and what the decoder puts in place of invalid UTF-16.
		unreadable = bytes.IndexAny(text, "\x00\ufffd")
	}
	if unreadable >= 0 {
		return nil, faultAt(text, unreadable, advice)
	}
	return text, nil
}

func faultAt(text []byte, offset int, message string) *Fault {
	return &Fault{Point: PointAt(text, offset), Message: message}
}
