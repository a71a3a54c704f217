package command

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// brokenYAML ends a document that has broken off. Almost any beginning of a YAML document is a valid one, but no line may start with @.
const brokenYAML = "\n@ weir: this document is incomplete\n"

// CopyYAML writes a JSON document as YAML while it reads it, with the same keys in the same order.
func CopyYAML(to io.Writer, from io.Reader) error {
	y := yamlWriter{in: jsontext.NewDecoder(from, lenient), out: bufio.NewWriterSize(to, bufferBytes)}
	err := y.value(0, "")
	if err == nil {
		err = expectEnd(y.in)
	}
	if err != nil {
		_, _ = y.out.WriteString(brokenYAML) // Flush reports a failed write.
	}
	return firstCause(err, y.out.Flush())
}

// yamlWriter writes YAML's usual style wherever that is sure to mean the same, and else JSON's, which is YAML too.
type yamlWriter struct {
	in  *jsontext.Decoder
	out *bufio.Writer
	// text is reused for the contents of strings.
	text []byte
}

// value copies one value, and ends its last line. Its inner lines are indented by depth. lead is what sets it apart from
// what is on its line already: a space after a key, and else nothing.
func (y *yamlWriter) value(depth int, lead string) error {
	kind := y.in.PeekKind()
	if kind != '{' && kind != '[' {
		raw, err := y.in.ReadValue()
		if err != nil {
			return err
		}
		y.write(lead)
		y.scalar(raw, max(depth, 1))
		return y.out.WriteByte('\n')
	}
	if _, err := y.in.ReadToken(); err != nil {
		return err
	}
	end, empty := jsontext.Kind('}'), "{}\n"
	if kind == '[' {
		end, empty = ']', "[]\n"
	}
	if y.in.PeekKind() == end {
		y.write(lead + empty)
	} else if lead != "" {
		y.write("\n")
	}
	for first := true; y.in.PeekKind() != end; first = false {
		if !first || lead != "" {
			y.indent(depth)
		}
		if err := y.entry(kind, depth); err != nil {
			return err
		}
	}
	_, err := y.in.ReadToken()
	return err
}

// entry copies an item of an array, or a member of an object.
func (y *yamlWriter) entry(of jsontext.Kind, depth int) error {
	if of == '[' {
		y.write("- ")
		return y.value(depth+1, "")
	}
	key, err := y.in.ReadValue()
	if err != nil {
		return err
	}
	// YAML allows 1,024 characters in a key that is not marked as one, and an escape may make one character six.
	const longestPlainKey = 160
	if len(key) > longestPlainKey {
		y.write("? ")
		y.scalar(key, 0)
		y.write("\n")
		y.indent(depth)
	} else {
		y.scalar(key, 0)
	}
	y.write(":")
	return y.value(depth+1, " ")
}

var (
	// word is text that is safe without quotes, unless it is a keyword.
	word = regexp.MustCompile(`^[A-Za-z/][\w./-]*( [\w./-]+)*$`)
	// keyword is what some version of YAML reads as other than a string.
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// longestWord is the length beyond which a text keeps its quotes, since the pattern would be slow.
const longestWord = 4 << 10

// scalar writes a JSON scalar. Text of several lines is indented by depth, or stays on one line if that is zero.
func (y *yamlWriter) scalar(raw jsontext.Value, depth int) {
	y.text = y.text[:0]
	if raw.Kind() == '"' && (len(raw) <= longestWord || bytes.Contains(raw, []byte(`\n`))) {
		y.text, _ = jsontext.AppendUnquote(y.text, raw) // The decoder has checked it.
	}
	switch {
	case word.Match(y.text) && !keyword.Match(y.text):
		_, _ = y.out.Write(y.text)
	case depth > 0 && isBlock(y.text):
		lines, endsLine := bytes.CutSuffix(y.text, []byte("\n"))
		y.write("|")
		if !endsLine {
			y.write("-")
		}
		for line := range bytes.SplitSeq(lines, []byte("\n")) {
			y.write("\n")
			if len(line) > 0 {
				y.indent(depth)
				_, _ = y.out.Write(line)
			}
		}
	default:
		_, _ = y.out.Write(escapeUnprintable(raw))
	}
}

// isBlock reports whether a text has several lines, and no parser reads it differently as a literal block.
func isBlock(text []byte) bool {
	lines := bytes.TrimSuffix(text, []byte("\n"))
	return bytes.IndexByte(text, '\n') > 0 && len(bytes.TrimSpace(lines)) == len(lines) && !bytes.Contains(text, []byte(" \n")) &&
		!bytes.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
}

// write ignores a failure, which the end of the value reports.
func (y *yamlWriter) write(text string) { _, _ = y.out.WriteString(text) }

func (y *yamlWriter) indent(depth int) { y.write(strings.Repeat("  ", depth)) }
