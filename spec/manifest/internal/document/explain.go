package document

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

const (
	quoteTheTag   = `YAML reads an unquoted {{ as the start of an object: put the value in quotes, as in "{{...}}"`
	renderTheHelm = "this looks like a template of a Helm chart: render it with `helm template` first"
	curlyQuotes   = `YAML takes curly quotes as part of the value: use " or '`
)

const helmObjects = `\{\{-? *\$?\.(Values|Release|Chart)\.`

var (
	helmObject = regexp.MustCompile(helmObjects)
	helmAction = regexp.MustCompile(helmObjects + "|\\{\\{-? *(`|(if|else|end|range|with|define|include|template|tpl|toYaml)[ }])")
)

// leftByHelm is for a text that parses. Other tools have Helm's keywords too, and a script may well write a chart,
// so only Helm's way to escape a tag counts everywhere.
func leftByHelm(scalar *yaml.Node) bool {
	return strings.Contains(scalar.Value, "{{`{{") ||
		scalar.Style&yaml.LiteralStyle == 0 && strings.Contains(scalar.Value, "{{") && helmObject.MatchString(scalar.Value)
}

func inCurlyQuotes(text string) bool {
	return strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’")
}

// explainBraces says why there is an object where a key should be.
func explainBraces(inner *node) string {
	if len(inner.keys) > 0 && helmAction.MatchString("{{"+inner.keys[0].text+"}}") {
		return renderTheHelm
	}
	return quoteTheTag
}

// strays come from pasting and merging. The parser takes each as the start of a text, and may stumble only over the next line.
var strays = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^(<{7}|>{7}) |^={7}$`), "resolve the merge conflict"},
	{regexp.MustCompile(`^[ -]*\x{a0}`), textfile.NoBreakSpace},
	{regexp.MustCompile(`^[ -]*[–—•] `), "the entry of a list starts with a plain hyphen, and this is another character"},
	{regexp.MustCompile(`[\x{85}\x{2028}\x{2029}]`), `the line has a Unicode line break (U+0085, U+2028 or U+2029): remove it, or escape it in double quotes`},
	{regexp.MustCompile(`^%YAML `), "remove the %YAML line: files are read as YAML 1.1"},
}

// strayNear looks at the line before that of an error, and then at its own.
func strayNear(data []byte, number int) (mark yaml.Mark, message string) {
	for n := max(number-1, 1); n <= number; n++ {
		line, _ := cutAtLine(data, n)
		for _, stray := range strays {
			if stray.pattern.Match(line) {
				return yaml.Mark{Line: n}, stray.message
			}
		}
	}
	return mark, ""
}

var quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'`)

var keyAndNoBreakSpace = regexp.MustCompile(`^[ -]*[\w./-]+:\x{a0}`)

// gluedKey finds a no-break space after the key that comes before a line. It makes that key the start of
// a text, so the parser stumbles only over the next one.
func gluedKey(data []byte, before int) (mark yaml.Mark, ok bool) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if number >= before {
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
	unclosed := strings.Contains(cause.ContextMsg, "quoted scalar") && strings.Contains(message, "unexpected")
	if unclosed || strings.Contains(cause.ContextMsg, "simple key") { // where the quote opens, or the colon is missing
		mark = cause.ContextMark
	}
	if glued, ok := gluedKey(data, mark.Line); ok && strings.Contains(message, "mapping values are not allowed") {
		mark = glued
	}
	line, rest := cutAtLine(data, mark.Line)
	unquoted := quotedText.ReplaceAll(line, nil)
	inBrackets := strings.Contains(cause.ContextMsg, "flow")
	strayMark, stray := strayNear(data, mark.Line)
	switch {
	case strings.Contains(message, "exceeded max depth"):
		message = (&limits.ExceededError{Limit: limits.YAMLDepth, What: "the nesting"}).Error()
	case stray != "":
		mark, message = strayMark, stray
	case unclosed:
		message = "this quote is never closed"
	case inBrackets && len(bytes.TrimSpace(rest)) == 0:
		message = "the file ends before its brackets are closed"
	case helmAction.Match(unquoted):
		message = renderTheHelm
	case !inBrackets && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		message = "the line is indented with a tab: use spaces"
	case bytes.HasPrefix(line, []byte("```")):
		message = "remove the Markdown fence"
	case bytes.ContainsRune(unquoted, '\u00a0'):
		message = textfile.NoBreakSpace
	case bytes.ContainsAny(unquoted, "“‘"):
		message = curlyQuotes
	case strings.Contains(message, "mapping values are not allowed"):
		message = `unexpected ":": check the indentation, or quote the value that holds it`
	case bytes.Contains(unquoted, []byte("{{")) && strings.Contains(message, "expected"):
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
