package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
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

// These messages are also given for texts that are valid YAML, but do not mean what their writer expects.
const (
	quoteTheTag   = `YAML reads an unquoted {{ as the start of an object: put the value in quotes, as in "{{...}}"`
	renderTheHelm = "this looks like a template of a Helm chart: render it with `helm template` first"
	curlyQuotes   = `YAML takes curly quotes as part of the value: use " or '`
)

const helmObjects = `\{\{-? *\$?\.(Values|Release|Chart)\.`

var (
	helmObject = regexp.MustCompile(helmObjects)
	helmAction = regexp.MustCompile(helmObjects + "|\\{\\{-? *(`|(if|else|end|range|with|define|include|template|tpl|toYaml)[ }])")
	quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'`)
)

// lineMistakes are the mistakes that a line shows by itself. Each pattern's first group starts where the mistake is.
// The parser takes most of them for the start of a string, and fails only on the next line.
var lineMistakes = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^((?:<{7}|>{7}) |={7}$)`), "resolve the merge conflict"},
	{regexp.MustCompile("^(```)"), "remove the Markdown fence"},
	{regexp.MustCompile(`^(%YAML) `), "remove the %YAML line: files are read as YAML 1.1"},
	{regexp.MustCompile(`^[ -]*(?:[\w./-]+:)?(\x{a0})`), textfile.NoBreakSpace},
	{regexp.MustCompile(`^[ -]*([–—•]) `), "the entry of a list starts with a plain hyphen, and this is another character"},
	{regexp.MustCompile(`([\x{85}\x{2028}\x{2029}])`), "the line has a Unicode line break (U+0085, U+2028 or U+2029): remove it, or escape it in double quotes"},
}

// findLineMistake looks for one of lineMistakes on the line with the given number, and on the last line with text before it.
func findLineMistake(text []byte, number int) (at point, message string) {
	_, rest := cutAtLine(text, number)
	before := bytes.TrimRight(text[:len(text)-len(rest)], " \n")
	for _, n := range []int{textfile.PointAt(before, len(before)).Line, number} {
		line, _ := cutAtLine(text, n)
		for _, mistake := range lineMistakes {
			if match := mistake.pattern.FindSubmatchIndex(line); match != nil {
				return point{Line: n, Column: textfile.PointAt(line, match[2]).Column}, mistake.message
			}
		}
	}
	return at, ""
}

// explain words a syntax error for a user, and says where in text it is best shown.
func (r *yamlReader) explain(text []byte, err *syntaxError) (at point, message string) {
	unclosedQuote := strings.Contains(err.context, "quoted scalar") && strings.Contains(err.problem, "unexpected")
	missingColon := strings.Contains(err.context, "simple key")
	at = err.at
	if unclosedQuote || missingColon {
		at = err.since // where the quote or the key starts
	}
	if at, message := findLineMistake(text, at.Line); message != "" {
		return at, message
	}

	line, rest := cutAtLine(text, at.Line)
	unquoted := quotedText.ReplaceAll(line, nil)
	inBrackets := strings.Contains(err.context, "flow")
	fromError := line[textfile.OffsetOf(line, point{Line: 1, Column: at.Column}):]
	switch {
	case strings.Contains(err.problem, "exceeded max depth"):
		return at, (&limits.ExceededError{Limit: limits.YAMLDepth, What: "the nesting"}).Error()
	case unclosedQuote:
		return at, "this quote is never closed"
	case inBrackets && len(bytes.TrimSpace(rest)) == 0:
		return at, "the file ends before its brackets are closed"
	case helmAction.Match(unquoted):
		return at, renderTheHelm
	case !inBrackets && bytes.HasPrefix(bytes.TrimLeft(line, " -"), []byte("\t")):
		return at, explainTab(line, err)
	case strings.Contains(err.problem, "unknown escape"):
		return at, `this is not one of YAML's escapes: in double quotes, write \\ for a backslash, and a slash as it is`
	case strings.Contains(err.problem, "alphabetic or numeric") && !strings.Contains(err.context, "directive"):
		return at, "an anchor's name may have only letters, digits, '-' and '_': rename it, or put a value that starts with & or * in quotes"
	case bytes.ContainsRune(unquoted, '\u00a0'):
		return at, textfile.NoBreakSpace
	case bytes.ContainsAny(unquoted, "“‘"):
		return at, curlyQuotes
	case strings.Contains(err.problem, "mapping values are not allowed"):
		return at, `unexpected ":": check the indentation, or quote the value that holds it`
	case bytes.Contains(unquoted, []byte("{{")) && strings.Contains(err.problem, "expected"):
		return at, quoteTheTag
	case missingColon:
		return at, "a key needs a colon and a space after it"
	case inBrackets && bytes.HasPrefix(fromError, []byte(":")):
		return at, `inside brackets, a value that starts with ":" needs quotes`
	case inBrackets && (bytes.HasPrefix(fromError, []byte("?")) || bytes.ContainsRune(unquoted, '?')):
		return at, "inside brackets, a value that holds ? needs quotes"
	case strings.Contains(err.problem, "cannot start any token"):
		return at, "a value that starts with this character needs quotes"
	case strings.Contains(err.context, "a tag"):
		return at, "a value that starts with ! needs quotes"
	case strings.HasPrefix(err.problem, "unknown anchor "):
		// This is the only message in which the parser quotes the file.
		name := strings.TrimSuffix(strings.TrimPrefix(err.problem, "unknown anchor "), " referenced")
		return at, fmt.Sprintf("unknown anchor %s: put a value that starts with * in quotes", r.file.redact(name))
	case strings.HasPrefix(err.context, "while parsing a block"):
		return at, fmt.Sprintf("%s %s from line %d: check the indentation", err.problem, err.context, err.since.Line+r.skipped)
	case err.context != "":
		return at, fmt.Sprintf("%s %s from line %d", err.problem, err.context, err.since.Line+r.skipped)
	}
	return at, err.problem
}

// explainTab words the error for a line that has a tab before its text.
func explainTab(line []byte, err *syntaxError) string {
	switch text := bytes.TrimLeft(line, " "); {
	case len(bytes.TrimSpace(text)) == 0:
		return "this blank line holds a tab: remove it"
	case text[0] == '-':
		return "a tab follows the list's hyphen: use a space"
	case strings.Contains(err.context, "block scalar") && len(text) < len(line):
		return "the line is indented with a tab: use spaces, or, if the tab is part of the text, state the block's indentation, as in |2"
	}
	return "the line is indented with a tab: use spaces"
}
