package document

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// syntaxError is what the YAML parser has to say about a text that it refuses.
type syntaxError struct {
	problem string // such as "found unexpected end of stream"
	at      point
	context string // such as "while scanning a quoted scalar"; it may be empty
	since   point  // where the construct that context names begins
}

// parseYAML returns the documents before the first syntax error.
//
// Version 3 of the library has the same grammar as the version that Argo uses. Version 4 refuses
// forms that Argo accepts, such as [cat, -], "it\'s", and a comment with no space before it.
func parseYAML(text []byte) ([]*yaml.Node, *syntaxError) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var documents []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, locate(decoder, err)
		}
		documents = append(documents, document.Content...)
	}
}

// locate finds out where a decoder failed. The library's error has no column, and its line is often that of the
// enclosing block. The exact position is only in the decoder's unexported fields, so locate reads those.
// TestRefusals fails if a new version of the library renames them.
func locate(decoder *yaml.Decoder, err error) *syntaxError {
	composer := reflect.ValueOf(decoder).Elem().FieldByName("parser").Elem()
	parser := composer.FieldByName("parser")
	problem := parser.FieldByName("problem").String()
	if problem == "" {
		// The grammar is right, and the fault is in the current event: an alias has no anchor.
		at := markPoint(composer.FieldByName("event").FieldByName("start_mark"))
		return &syntaxError{problem: strings.TrimPrefix(err.Error(), "yaml: "), at: at}
	}
	return &syntaxError{
		problem: problem,
		at:      markPoint(parser.FieldByName("problem_mark")),
		context: parser.FieldByName("context").String(),
		since:   markPoint(parser.FieldByName("context_mark")),
	}
}

// markPoint converts one of the library's marks, which count from 0.
func markPoint(mark reflect.Value) point {
	return point{Line: int(mark.FieldByName("line").Int()) + 1, Column: int(mark.FieldByName("column").Int()) + 1}
}

// cutAtLine returns the line with the given number, and the text from the start of that line on.
func cutAtLine(text []byte, number int) (line, rest []byte) {
	for range number - 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	line, _, _ = bytes.Cut(text, []byte("\n"))
	return line, text
}
