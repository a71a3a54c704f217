package command

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// unprintable matches the characters that JSON allows unescaped in a string, but YAML and terminals do not.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// ToJSON writes an object as JSON that is valid YAML too, ending in a newline.
func ToJSON(object any, indent string) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(object); err != nil {
		return nil, err
	}
	return escapeUnprintable(b.Bytes()), nil
}

func escapeUnprintable(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b == 0x7f || b == 0xc2 || b == 0xef }) {
		return text // Each of those characters begins with one of these bytes, and the pattern is slow.
	}
	return unprintable.ReplaceAllFunc(text, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) })
}

// Documents writes objects as one file of JSON documents.
func Documents(objects ...any) ([]byte, error) {
	texts := make([][]byte, len(objects))
	for i, object := range objects {
		var err error
		if texts[i], err = ToJSON(object, ""); err != nil {
			return nil, err
		}
	}
	return bytes.Join(texts, []byte("---\n")), nil
}

// ToYAML writes an object as YAML, with the same keys in the same order as its JSON.
func ToYAML(object any) ([]byte, error) {
	text, err := ToJSON(object, "")
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err = CopyYAML(&b, bytes.NewReader(text))
	return b.Bytes(), err
}
