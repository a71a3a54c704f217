// Package textfile turns a file, as editors, shells and browsers save it, into plain UTF-8 text.
// Every reader of users' files starts here: manifests, stubs, parameters, jobspecs and agent config.
package textfile

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Fault says why a file cannot be read. It quotes nothing of the file, which may hold a secret.
type Fault struct {
	Line, Column int
	Message      string
}

func (f *Fault) String() string { return fmt.Sprintf("%d:%d: %s", f.Line, f.Column, f.Message) }

// NoBreakSpace is the message for what pasting from a web page most often leaves behind.
const NoBreakSpace = "the line has a no-break space (U+00A0): use plain spaces"

// foreign are the starts of files that end up under the name of a text file.
var foreign = []struct {
	start   *regexp.Regexp
	message string
}{
	{startsWith(`\x1f[^\x00-\x7f]|PK\x03\x04`), "the file is compressed: unpack it"},
	{startsWith(`(?s:.?)\x00`), "the file is neither UTF-8 nor UTF-16: save it as UTF-8"},
	{startsWith(`\s*<(?i:!doctype|html|head|\?xml|!--)`), "the file is HTML or XML, such as a web page: download the raw file"},
	{startsWith(`\{\\rtf`), "the file is rich text: save it as plain text"},
	{startsWith(`version https://git-lfs\.`), "the file is a pointer of Git LFS: fetch it with `git lfs pull`"},
}

// startsWith anchors a whole pattern. With a ^ on each alternative, package regexp would search all of the file.
func startsWith(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

// Decode returns the text in UTF-8, with no byte order marks and with \n at the ends of lines.
func Decode(data []byte) ([]byte, *Fault) {
	text := data
	if order, ok := orderOfUTF16(data); ok {
		var err error
		text, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 == 1 {
			return nil, &Fault{1, 1, "the file is UTF-16, but cut off or mixed with other text: save it as UTF-8"}
		}
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// Text mode on Windows doubles the \r of a line that has one. Files joined end to end have a mark at each seam.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	for _, kind := range foreign {
		if kind.start.Match(text) {
			return nil, &Fault{1, 1, kind.message}
		}
	}
	if !utf8.Valid(text) {
		return nil, faultAt(text, firstInvalid(text), "this character is not UTF-8: save the file as UTF-8")
	}
	return text, nil
}

// orderOfUTF16 knows UTF-16 by its mark or, as YAML does, by the zero byte of a first character that is ASCII.
func orderOfUTF16(data []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(data) < 2:
		return order, false
	case data[0] == 0, data[0] == 0xfe && data[1] == 0xff:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, data[1] == 0 || data[0] == 0xff && data[1] == 0xfe
}

func firstInvalid(text []byte) int {
	for offset := 0; ; {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

// Position returns the line and the column of an offset. Both count from 1.
func Position(text []byte, offset int) (line, column int) {
	before := text[:offset]
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
}

func faultAt(text []byte, offset int, message string) *Fault {
	line, column := Position(text, offset)
	return &Fault{line, column, message}
}
