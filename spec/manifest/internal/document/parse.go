// Package document reads YAML and JSON into trees that remember their positions, and decodes those into Go types.
//
// Start at Parse, which gives a Position for each document of a file. Decode turns what is at a Position into a
// Go value. Later checks walk the Position beside that value, and report their faults through it.
package document

import (
	"cmp"
	"fmt"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

// File is a parsed file, with the faults that have been found in it so far.
type File struct {
	textfile.Report
	// Documents leaves out the empty documents and those with a syntax error.
	Documents []Position
	// Expanded is the size of a YAML file with its aliases expanded.
	Expanded Size

	text          []byte
	mayHoldSecret *bool // nil until a message needs to know
	noSuggestions bool  // set if nobody will read the messages
}

// Parse reads a file of YAML or JSON. Its faults will carry the given name.
func Parse(name string, data []byte) *File {
	f := &File{Report: textfile.Report{File: name}}
	for _, root := range f.read(data) {
		if root.kind != nullKind {
			f.Documents = append(f.Documents, Position{file: f, node: root})
		}
	}
	return f
}

// read returns the root of each document.
func (f *File) read(data []byte) []*node {
	defer func() {
		if cause := recover(); cause != nil {
			f.Errorf(textfile.Start, "the file could not be read: %s", f.redact(fmt.Sprint(cause)))
		}
	}()
	if err := limits.RequestBytes.Check("the file", len(data)); err != nil {
		f.Errorf(textfile.Start, "%v", err)
		return nil
	}
	text, fault := textfile.Decode(data)
	if fault != nil {
		f.Errorf(fault.Point, "%s", fault.Message)
		return nil
	}
	f.text = text
	if isJSON(text) {
		return readJSON(f)
	}
	return readYAML(f)
}

// Size counts the values of a file, keys included, and its bytes.
type Size struct{ Values, Bytes int }

// Estimate returns about the size of a file, going by its punctuation.
func Estimate(data []byte) Size {
	marks, _ := countMarks(data)
	// A mark may stand for a key as well as for its value.
	return Size{Values: min(2*marks, limits.YAMLNodes.Max), Bytes: len(data)}
}

// size measures a file, or a part of one, with its aliases expanded.
type size struct{ nodes, bytes, depth int }

// check returns an error if the size exceeds a limit.
func (s size) check() error {
	return cmp.Or(
		limits.YAMLDepth.Check("the nesting", s.depth),
		limits.YAMLNodes.Check("the number of values", s.nodes),
		limits.RequestBytes.Check("the file with its aliases expanded", s.bytes),
	)
}

// dropRepeatedKeys reports the keys that an object has twice, and keeps the first of each.
func (f *File) dropRepeatedKeys(object *node) {
	first := make(map[string]*node, len(object.keys))
	kept := 0
	for i, key := range object.keys {
		if earlier := first[key.text]; earlier != nil {
			advice := ""
			if key.text == "apiVersion" {
				advice = "; put a line of --- between documents"
			}
			f.Errorf(key.at, "the key %s is repeated: it is already on line %d%s", f.redact(key.describe()), earlier.at.Line, advice)
			continue
		}
		first[key.text] = key
		object.keys[kept], object.items[kept] = key, object.items[i]
		kept++
	}
	object.keys, object.items = object.keys[:kept], object.items[:kept]
}
