package command

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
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
	if !bytes.ContainsFunc(b.Bytes(), func(r rune) bool { return r >= 0x7f }) {
		return b.Bytes(), nil // the usual case, which the pattern is slow to find out
	}
	return unprintable.ReplaceAllFunc(b.Bytes(), func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) }), nil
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
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	unquote(&document)
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return b.Bytes(), err
}

var (
	// word is text that is safe without quotes, unless it is a keyword.
	word = regexp.MustCompile(`^[A-Za-z/][\w./-]*( [\w./-]+)*$`)
	// keyword is what some version of YAML reads as other than a string.
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	// block is text that no parser reads differently as a literal block.
	block = regexp.MustCompile(`^[!-~]([ -~\n]*[!-~])?\n?$`)
)

// unquote turns JSON's style into YAML's usual one, wherever that is sure to mean the same.
func unquote(node *yaml.Node) {
	switch {
	case node.Kind != yaml.ScalarNode, word.MatchString(node.Value) && !keyword.MatchString(node.Value):
		node.Style = 0
	case strings.Contains(node.Value, "\n") && block.MatchString(node.Value):
		node.Style = yaml.LiteralStyle
	}
	for _, child := range node.Content {
		unquote(child)
	}
}
