package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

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
		if err = loader.Load(&document); err == nil {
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

var quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'`)

var keyAndNoBreakSpace = regexp.MustCompile(`^[ -]*[\w./-]+:\x{a0}`)

// gluedKey finds a no-break space after the key that comes before a line. It makes that key the start of
// a text, so the parser stumbles only over the next one.
func gluedKey(data []byte, before int) (mark yaml.Mark, ok bool) {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number >= before {
			break
		}
		if key := keyAndNoBreakSpace.Find(line); key != nil && !ok {
			mark, ok = yaml.Mark{Line: number, Column: utf8.RuneCount(key)}, true
		} else if bytes.Contains(line, []byte(": ")) || bytes.HasSuffix(bytes.TrimSpace(line), []byte(":")) {
			ok = false
		}
	}
	return mark, ok
}

// explain reports a syntax error in a user's words, and returns its line in data.
func (r *yamlReader) explain(data []byte, cause *yaml.LoadError) int {
	mark, message := cause.Mark, cause.Message
	if strings.Contains(cause.ContextMsg, "simple key") { // the line that lacks its colon
		mark = cause.ContextMark
	}
	if glued, ok := gluedKey(data, mark.Line); ok && strings.Contains(message, "mapping values are not allowed") {
		mark = glued
	}
	line, _ := cutAtLine(data, mark.Line)
	switch {
	case strings.Contains(cause.ContextMsg, "quoted scalar") && strings.Contains(message, "unexpected"):
		mark, message = cause.ContextMark, "this quote is never closed"
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		message = "the line is indented with a tab: use spaces"
	case bytes.HasPrefix(line, []byte("```")):
		message = "remove the Markdown fence"
	case bytes.ContainsRune(quotedText.ReplaceAll(line, nil), '\u00a0'):
		message = "the line has a no-break space (U+00A0): use plain spaces"
	case strings.Contains(message, "mapping values are not allowed"):
		message = `unexpected ":": check the indentation, or quote the value that holds it`
	case bytes.Contains(quotedText.ReplaceAll(line, nil), []byte("{{")) && strings.Contains(message, "expected"):
		message = quoteTheTag
	case strings.Contains(message, "cannot start any token"):
		message = "a value that starts with this character needs quotes"
	// The parsers quote the file in just these two messages.
	case strings.HasPrefix(message, "unknown anchor "):
		name := strings.TrimSuffix(strings.TrimPrefix(message, "unknown anchor "), " referenced")
		message = fmt.Sprintf("unknown anchor %s: put a value that starts with * in quotes", r.report.shown(name))
	case strings.Contains(message, "not allowed in a YAML tag"):
		message = "a value that starts with ! needs quotes"
	case cause.ContextMsg != "":
		message += fmt.Sprintf(" %s from line %d", cause.ContextMsg, cause.ContextMark.Line+r.skipped)
	}
	at := position{max(mark.Line, 1), max(mark.Column, 1)}
	r.report.errorf(position{at.line + r.skipped, at.column}, "invalid YAML: %s", message)
	return at.line
}
