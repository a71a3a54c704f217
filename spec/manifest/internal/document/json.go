package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/weirflow/weir/spec/textfile"
)

// isJSON reports whether data is one or more JSON objects or lists.
func isJSON(data []byte) bool {
	data = bytes.TrimLeft(data, " \t\n")
	if len(data) == 0 || data[0] != '{' && data[0] != '[' {
		return false
	}
	if json.Valid(data) {
		return true
	}
	for values := json.NewDecoder(bytes.NewReader(data)); ; {
		if err := values.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonReader builds trees from text that is known to be valid JSON. It exists because encoding/json gives no positions, and the
// YAML parser is slow on long lines and refuses two of JSON's escapes: \/ and surrogate pairs.
type jsonReader struct {
	file  *File
	rest  string
	at    point
	nodes int
}

// readJSON returns the root of each document.
func readJSON(file *File) []*node {
	r := jsonReader{file: file, rest: string(file.text), at: textfile.Start}
	var roots []*node
	for r.skipSeparators(); r.rest != ""; r.skipSeparators() {
		root, err := r.readValue(1)
		if err != nil {
			file.Errorf(r.at, "%v", err)
			break
		}
		roots = append(roots, root)
	}
	return roots
}

// skipSeparators skips spaces, commas and colons. The text is valid, so they tell the reader nothing.
func (r *jsonReader) skipSeparators() {
	for ; r.rest != ""; r.rest = r.rest[1:] {
		switch r.rest[0] {
		case '\n':
			r.at = point{Line: r.at.Line + 1, Column: 1}
		case ' ', '\t', ',', ':':
			r.at.Column++
		default:
			return
		}
	}
}

func (r *jsonReader) take(n int) string {
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	r.at.Column += utf8.RuneCountInString(taken)
	return taken
}

func (r *jsonReader) readValue(depth int) (*node, error) {
	r.nodes++
	if err := (size{nodes: r.nodes, depth: depth}).check(); err != nil {
		return nil, err
	}
	at := r.at
	switch r.rest[0] {
	case '{':
		return r.readCollection(&node{at: at, kind: mapKind}, depth)
	case '[':
		return r.readCollection(&node{at: at, kind: listKind}, depth)
	case '"':
		text, err := r.readString()
		return stringNode(at, text), err
	}
	// Between documents, the next may begin right after a number.
	end := strings.IndexAny(r.rest, ",]}[{\" \t\n")
	if end < 0 {
		end = len(r.rest)
	}
	return plainNode(at, r.take(end)), nil
}

func (r *jsonReader) readCollection(n *node, depth int) (*node, error) {
	r.take(1)
	for r.skipSeparators(); r.rest[0] != '}' && r.rest[0] != ']'; r.skipSeparators() {
		child, err := r.readValue(depth + 1)
		if err != nil {
			return nil, err
		}
		if n.kind == mapKind && len(n.keys) == len(n.items) {
			n.keys = append(n.keys, child)
		} else {
			n.items = append(n.items, child)
		}
	}
	r.take(1)
	if n.kind == mapKind {
		r.file.dropRepeatedKeys(n)
	}
	return n, nil
}

func (r *jsonReader) readString() (text string, err error) {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := r.take(end + 1)
	if !escaped {
		return strings.Clone(quoted[1:end]), nil // a name must not keep the whole file in memory
	}
	err = json.Unmarshal([]byte(quoted), &text)
	return text, err
}
