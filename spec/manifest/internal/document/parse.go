package document

import (
	"bytes"
	"cmp"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirflow/weir/structs/limits"
)

var start = position{1, 1}

// Parse reads a file of YAML or JSON and returns its documents, without the empty ones
// and those whose syntax is wrong.
func Parse(data []byte, report *Report) []Place {
	defer func() {
		if cause := recover(); cause != nil {
			report.errorf(start, "the file could not be read: %s", report.shown(fmt.Sprint(cause)))
		}
	}()
	if err := limits.RequestBytes.Check("the file", len(data)); err != nil {
		report.errorf(start, "%v", err)
		return nil
	}
	data = toUTF8(data)
	report.source = data
	if !utf8.Valid(data) {
		offset := firstInvalid(data)
		report.errorf(positionOf(data, offset), "the byte %s is not UTF-8: save the file as UTF-8", report.shown(fmt.Sprintf("0x%02x", data[offset])))
		return nil
	}
	read := readYAML
	if isJSON(data) {
		read = readJSON
	}
	var documents []Place
	for _, root := range read(data, report) {
		if root.kind != nullKind {
			documents = append(documents, Place{report: report, node: root})
		}
	}
	return documents
}

// toUTF8 undoes what editors and shells do to text: UTF-16, byte order marks and line endings.
func toUTF8(data []byte) []byte {
	if len(data) >= 2 {
		marked := data[0] == 0xff && data[1] == 0xfe || data[0] == 0xfe && data[1] == 0xff
		if marked || data[0] == 0 || data[1] == 0 {
			order := unicode.LittleEndian
			if data[0] == 0 {
				order = unicode.BigEndian
			}
			if text, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err == nil {
				data = text
			}
		}
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// Files joined end to end have a mark at each seam.
	for _, lineEnd := range []string{"\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(data, []byte(lineEnd)) {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	return data
}

func firstInvalid(data []byte) int {
	for offset := 0; ; {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

func positionOf(data []byte, offset int) position {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return position{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1}
}

// size is what a file, or a part of it, amounts to once its aliases are expanded.
type size struct{ nodes, bytes, depth int }

func (s size) check() error {
	return cmp.Or(
		limits.YAMLDepth.Check("the nesting", s.depth),
		limits.YAMLNodes.Check("the number of values", s.nodes),
		limits.RequestBytes.Check("the file with its aliases expanded", s.bytes),
	)
}

// dropRepeatedKeys reports the keys that an object has twice, and keeps the first of each.
func dropRepeatedKeys(object *node, report *Report) {
	first := make(map[string]*node, len(object.keys))
	kept := 0
	for i, key := range object.keys {
		if earlier := first[key.text]; earlier != nil {
			report.errorf(key.position, "the key %s is repeated: it is already on line %d", report.shown(key.describe()), earlier.line)
			continue
		}
		first[key.text] = key
		object.keys[kept], object.items[kept] = key, object.items[i]
		kept++
	}
	object.keys, object.items = object.keys[:kept], object.items[:kept]
}
