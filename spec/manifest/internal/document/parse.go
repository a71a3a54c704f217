package document

import (
	"cmp"
	"fmt"

	"github.com/weirflow/weir/spec/textfile"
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
	data, fault := textfile.Decode(data)
	if fault != nil {
		report.errorf(position{fault.Line, fault.Column}, "%s", fault.Message)
		return nil
	}
	report.source = data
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
			advice := ""
			if key.text == "apiVersion" {
				advice = "; put a line of --- between documents"
			}
			report.errorf(key.position, "the key %s is repeated: it is already on line %d%s", report.shown(key.describe()), earlier.line, advice)
			continue
		}
		first[key.text] = key
		object.keys[kept], object.items[kept] = key, object.items[i]
		kept++
	}
	object.keys, object.items = object.keys[:kept], object.items[:kept]
}
