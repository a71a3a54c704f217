package textfile_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weirflow/weir/spec/textfile"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const clean = "a = \"é😀\" \\\n\tb\n"

var saved = map[string]string{
	"plain":      clean,
	"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
	"CRLF twice": strings.ReplaceAll(clean, "\n", "\r\r\n"),
	"CR":         strings.ReplaceAll(clean, "\n", "\r"),
	"marks":      "\ufeff" + strings.Replace(clean, "\n", "\r\n\ufeff", 1),
	"UTF-16LE":   inUTF16("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), binary.LittleEndian),
	"UTF-16BE":   inUTF16("\ufeff"+clean, binary.BigEndian),
}

func TestDecode(t *testing.T) {
	for name, data := range saved {
		if text, fault := textfile.Decode([]byte(data)); string(text) != clean || fault != nil {
			t.Errorf("%s: got %q, %v", name, text, fault)
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ data, at string }{
		"Latin-1":                  {"a\r\né caf\xe9", "2:6"},
		"Latin-1 after a mark":     {"\ufeffcaf\xe9", "1:4"},
		"NUL":                      {"a\nb\x00", "2:2"},
		"unmarked UTF-16LE":        {inUTF16(clean, binary.LittleEndian), "1:2"},
		"unmarked UTF-16BE":        {inUTF16("a: b", binary.BigEndian), "1:1"},
		"UTF-16 cut off":           {saved["UTF-16BE"] + "a", "3:1"},
		"half of a surrogate pair": {"\xfe\xff\x00a\xd8\x3d\x00b", "1:2"},
		"UTF-32LE":                 {"\xff\xfe\x00\x00a\x00\x00\x00", "1:1"},
		"UTF-32BE":                 {"\x00\x00\xfe\xff\x00\x00\x00a", "1:1"},
		"gzip":                     {"\x1f\x8b\x08\x00", "1:2"},
	} {
		want := c.at + ": this character is not UTF-8 text: save the file as UTF-8"
		if _, fault := textfile.Decode([]byte(c.data)); fmt.Sprint(fault) != want {
			t.Errorf("%s: got %v, want %s", name, fault, want)
		}
	}
}

func TestUTF8MayHoldTheReplacementCharacter(t *testing.T) {
	if text, fault := textfile.Decode([]byte("a\ufffd")); string(text) != "a\ufffd" || fault != nil {
		t.Errorf("got %q, %v", text, fault)
	}
}

func TestHCLRefusals(t *testing.T) {
	for data, want := range map[string]string{
		"# note\n{\"a\": 1}": "2:1: the file is JSON or YAML",
		"data-dir: d":        "1:1: the file is JSON or YAML",
		"a = 1\nb\u00a0= 2":  "2:2: the line has a no-break space",
		"a = 1\u200b":        "1:6: HCL does not allow the invisible character U+200B",
		"a = 1e999999999":    "1:5: the number's exponent is too large",
	} {
		if _, _, fault := textfile.DecodeHCL([]byte(data)); !strings.Contains(fmt.Sprint(fault), want) {
			t.Errorf("%q: got %v, want %s", data, fault, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range saved {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _, fault := textfile.DecodeHCL(data)
		if fault != nil && (fault.Line < 1 || fault.Column < 1) || !utf8.Valid(text) || bytes.Contains(text, []byte("\r")) {
			t.Errorf("got %q, %v", text, fault)
		}
	})
}
