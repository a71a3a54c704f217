package document

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

// yamlReader turns the library's nodes into ours, resolving aliases and merge keys.
type yamlReader struct {
	file         *File
	skipped      int // the number of the file's lines before the text that the parser was given
	firstLine    int // the line of that text on which the current document starts
	total        size
	anchors      map[*yaml.Node]anchor
	warnedOfHelm bool
}

// anchor is a converted node that aliases may name. Each alias adds its size to the total again.
type anchor struct {
	node *node
	size size
}

// readYAML returns the root of each document. After a syntax error it goes on from the next document.
func readYAML(file *File) (roots []*node) {
	text := file.text
	if offset := bytes.IndexFunc(text, isForbidden); offset >= 0 {
		character, _ := utf8.DecodeRune(text[offset:])
		file.Errorf(textfile.PointAt(text, offset), "YAML does not allow the character %s", file.redact(fmt.Sprintf("%U", character)))
		return nil
	}
	if offset, err := checkValueCount(text); err != nil {
		file.Errorf(textfile.PointAt(text, offset), "%v", err)
		return nil
	}
	r := yamlReader{file: file, anchors: map[*yaml.Node]anchor{}}
	defer func() { file.Expanded = Size{Values: r.total.nodes, Bytes: r.total.bytes} }()
	for !file.Full() {
		r.firstLine = 1
		documents, err := parseYAML(text)
		for _, document := range documents {
			r.firstLine = document.Line
			root, _, ok := r.convert(document, 1)
			if !ok {
				return roots
			}
			roots = append(roots, root)
		}
		if err == nil {
			break
		}
		at, message := r.explain(text, err)
		file.Errorf(point{Line: at.Line + r.skipped, Column: at.Column}, "invalid YAML: %s", message)

		// The search for the next document never starts before one that has been read.
		_, rest := cutAtLine(text, max(at.Line, r.firstLine))
		next := bytes.Index(rest, []byte("\n---"))
		if next < 0 {
			break
		}
		rest = rest[next+1:]
		r.skipped += bytes.Count(text[:len(text)-len(rest)], []byte("\n"))
		text = rest
	}
	return roots
}

// checkValueCount refuses a file with too many values before it is parsed, because the parser cannot be stopped midway and takes
// hundreds of bytes for each value. It counts the punctuation that goes before a value, even inside strings.
func checkValueCount(data []byte) (offset int, err error) {
	if len(data) <= limits.YAMLNodes.Max {
		return 0, nil
	}
	marks, offset := countMarks(data)
	return offset, limits.YAMLNodes.Check("the number of values, going by the punctuation,", marks)
}

// countMarks counts the punctuation that goes before a value. It stops beyond limits.YAMLNodes, and says where.
func countMarks(data []byte) (marks, offset int) {
	for i, c := range data[:max(len(data)-1, 0)] {
		switch next := data[i+1]; c {
		case ',':
			marks++
		case '[', '{':
			if next != ']' && next != '}' {
				marks++
			}
		case '-', '?', ':':
			if next == ' ' || next == '\t' || next == '\n' || next >= utf8.RuneSelf { // the last may start a line break
				marks++
			}
		}
		if marks > limits.YAMLNodes.Max {
			return marks, i
		}
	}
	return marks, 0
}

// isForbidden reports whether YAML refuses a character wherever it is. The library would not say where.
func isForbidden(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' && r != '\u0085' || r == '\ufffe' || r == '\uffff'
}

// convert turns the library's node into ours, and returns the number of levels below it. ok is false once the file has exceeded a limit.
func (r *yamlReader) convert(in *yaml.Node, depth int) (out *node, height int, ok bool) {
	at := point{Line: in.Line + r.skipped, Column: in.Column}
	if in.Kind == yaml.AliasNode {
		if in.Alias.Line < r.firstLine {
			// The library lets an anchor reach into later documents, but Argo parses each document by itself.
			return r.reject(at, fmt.Sprintf("the anchor of %s is in another document", r.file.redact("*"+in.Value))), 0, true
		}
		target, done := r.anchors[in.Alias]
		if !done {
			r.file.Errorf(at, "the alias %s is inside its own anchor", r.file.redact("*"+in.Value))
			return nil, 0, false
		}
		return target.node, target.size.depth, r.addSize(at, target.size, depth)
	}
	before := r.total
	if ok := r.addSize(at, size{nodes: 1, bytes: len(in.Value)}, depth); !ok {
		return nil, 0, false
	}
	children := make([]*node, len(in.Content))
	for i, content := range in.Content {
		child, below, ok := r.convert(content, depth+1)
		if !ok {
			return nil, 0, false
		}
		children[i] = child
		height = max(height, below+1)
	}
	switch in.Kind {
	case yaml.MappingNode:
		out = r.convertObject(at, in, children)
	case yaml.SequenceNode:
		out = &node{at: at, kind: listKind, items: children}
	default:
		out = r.convertScalar(at, in)
	}
	if in.Anchor != "" {
		r.anchors[in] = anchor{out, size{r.total.nodes - before.nodes, r.total.bytes - before.bytes, height}}
	}
	return out, height, true
}

// addSize adds a value at the given depth to the file's total. It reports a limit that is exceeded, and returns false.
func (r *yamlReader) addSize(at point, by size, depth int) bool {
	r.total = size{r.total.nodes + by.nodes, r.total.bytes + by.bytes, depth + by.depth}
	err := r.total.check()
	if err != nil {
		r.file.Errorf(at, "%v", err)
	}
	return err == nil
}

func (r *yamlReader) convertScalar(at point, in *yaml.Node) *node {
	if !r.warnedOfHelm && looksLikeHelm(in) {
		r.warnedOfHelm = true
		r.file.Warn(at, "this looks like Helm's template syntax, which Weir leaves as it is; `helm template` renders a chart")
	}
	if in.Style == 0 {
		if inCurlyQuotes(in.Value) {
			r.file.Warn(at, curlyQuotes)
		}
		return plainNode(at, in.Value)
	}
	switch tag := in.ShortTag(); {
	case in.Style&yaml.TaggedStyle == 0, tag == "!!str", tag == "!!timestamp":
		out := stringNode(at, in.Value)
		out.literal = in.Style&yaml.LiteralStyle != 0
		return out
	case tag == "!!int", tag == "!!float", tag == "!!bool", tag == "!!null":
		return plainNode(at, in.Value)
	default:
		return r.reject(at, fmt.Sprintf("YAML reads %s as a type: put a value that starts with ! in quotes", r.file.redact(tag)))
	}
}

// looksLikeHelm reports whether a scalar holds Helm's template syntax. Other tools have Helm's keywords too,
// and a script may well write a chart, so a | block counts only if it has Helm's way to escape a tag.
func looksLikeHelm(scalar *yaml.Node) bool {
	if strings.Contains(scalar.Value, "{{`{{") {
		return true
	}
	return scalar.Style&yaml.LiteralStyle == 0 && strings.Contains(scalar.Value, "{{") && helmObject.MatchString(scalar.Value)
}

func inCurlyQuotes(text string) bool {
	return strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’")
}

// explainBraces returns the message for an object that is used as a key, which is how YAML reads {{...}}.
func explainBraces(inner *node) string {
	if len(inner.keys) > 0 && helmAction.MatchString("{{"+inner.keys[0].text+"}}") {
		return renderTheHelm
	}
	return quoteTheTag
}

// reject reports a fault, and returns a node that stands in for the value.
func (r *yamlReader) reject(at point, message string) *node {
	r.file.Errorf(at, "%s", message)
	return &node{at: at, kind: stringKind, invalid: true}
}

// convertObject makes an object of children, which are keys and values in turn, and applies its merge keys.
func (r *yamlReader) convertObject(at point, in *yaml.Node, children []*node) *node {
	out := &node{at: at, kind: mapKind}
	var merged []*node
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		switch {
		case key.kind == mapKind:
			return r.reject(at, explainBraces(key))
		case in.Content[i].Style == 0 && strings.HasPrefix(key.text, "\u00a0"):
			return r.reject(key.at, textfile.NoBreakSpace)
		case key.kind == listKind:
			return r.reject(key.at, "a key must be a string, not a list")
		case in.Content[i].ShortTag() != "!!merge":
			out.addMember(stringNode(key.at, key.text), value)
		case value.kind == listKind:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	r.file.dropRepeatedKeys(out)
	if len(merged) > 0 {
		r.merge(out, merged)
	}
	return out
}

// merge adds the members of sources that the object lacks. Earlier sources win.
func (r *yamlReader) merge(object *node, sources []*node) {
	present := map[string]bool{}
	for _, key := range object.keys {
		present[key.text] = true
	}
	for _, source := range sources {
		if source.kind != mapKind {
			r.file.Errorf(source.at, "<< merges objects, not %s", r.file.redact(source.describe()))
		}
		for i, key := range source.keys {
			if !present[key.text] {
				present[key.text] = true
				object.addMember(key, source.items[i])
			}
		}
	}
}
