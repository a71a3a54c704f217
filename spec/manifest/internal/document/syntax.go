package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	lenient "go.yaml.in/yaml/v3"
	"go.yaml.in/yaml/v4"
)

// parseYAML returns the documents before the first syntax error.
//
// Version 4 of the parser says where an error is. But it refuses a few things that the older
// versions, and so Argo, accept: [cat, -], "it\'s", and a comment with no space before it.
func parseYAML(data []byte) ([]*yaml.Node, *yaml.LoadError) {
	documents, err := parseStrictly(data)
	if err == nil || !isStrictness(data, err) {
		return documents, err
	}
	more, later := parseLeniently(data)
	if later != nil && len(more) <= len(documents) && later.Mark.Line <= err.Mark.Line {
		return documents, err
	}
	return more, later
}

func isStrictness(data []byte, err *yaml.LoadError) bool {
	line, _ := cutAtLine(data, err.Mark.Line)
	chars := bytes.Runes(line)
	rest := string(chars[min(max(err.Mark.Column-1, 0), len(chars)):])
	return err.Stage == yaml.ScannerStage && strings.IndexAny(rest, `-\#`) == 0
}

func parseStrictly(data []byte) ([]*yaml.Node, *yaml.LoadError) {
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	var documents []*yaml.Node
	for err == nil {
		var document yaml.Node
		err = loader.Load(&document)
		if err == nil {
			documents = append(documents, document.Content...)
		}
	}
	return documents, syntaxError(err)
}

func parseLeniently(data []byte) ([]*yaml.Node, *yaml.LoadError) {
	anchors := map[*lenient.Node]*yaml.Node{}
	var upgrade func(*lenient.Node) *yaml.Node
	upgrade = func(old *lenient.Node) *yaml.Node {
		n := &yaml.Node{
			Kind: yaml.Kind(old.Kind), Style: yaml.Style(old.Style), Tag: old.Tag, Value: old.Value,
			Anchor: old.Anchor, Alias: anchors[old.Alias], Line: old.Line, Column: old.Column,
		}
		if old.Anchor != "" {
			anchors[old] = n
		}
		for _, child := range old.Content {
			n.Content = append(n.Content, upgrade(child))
		}
		return n
	}
	var documents []*yaml.Node
	for decoder := lenient.NewDecoder(bytes.NewReader(data)); ; {
		var document lenient.Node
		if err := decoder.Decode(&document); err != nil {
			return documents, syntaxError(err)
		}
		documents = append(documents, upgrade(&document).Content...)
	}
}

var olderError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxError gives the errors of both parsers one form. The end of the input is none.
func syntaxError(err error) *yaml.LoadError {
	if errors.Is(err, io.EOF) {
		return nil
	}
	if cause, ok := errors.AsType[*yaml.LoadError](err); ok {
		return cause
	}
	parts := olderError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return &yaml.LoadError{Message: parts[2], Mark: yaml.Mark{Line: line}}
}

// cutAtLine returns the line of that number and the text from its start on.
func cutAtLine(data []byte, number int) (line, rest []byte) {
	for range number - 1 {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	line, _, _ = bytes.Cut(data, []byte("\n"))
	return line, data
}
