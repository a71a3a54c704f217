package document

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/textfile"
)

// Position is where a value is, or would be, written in a file. A check carries one beside each decoded value, moves it with
// Field and Index, and reports faults through it. The faults of a value that is not written are shown at the nearest value around it.
type Position struct {
	file      *File
	node, key *node
	absent    bool // the value is not written, and node is the nearest one around it
	offset    int  // for a position inside a string, its byte offset plus 1
}

// Nowhere returns the position of a value that comes from no file. Faults reported there are never shown.
func Nowhere() Position { return Position{file: &File{}, node: &node{kind: nullKind}, absent: true} }

// Field returns the position of an object's member.
func (p Position) Field(name string) Position {
	if i := p.node.find(name); i >= 0 && !p.absent {
		return p.child(i)
	}
	p.absent = true
	return p
}

// Index returns the position of a list's entry.
func (p Position) Index(i int) Position {
	if p.node.kind == listKind && i < len(p.node.items) && !p.absent {
		return p.child(i)
	}
	p.absent = true
	return p
}

func (p Position) child(i int) Position {
	child := Position{file: p.file, node: p.node.items[i]}
	if p.node.kind == mapKind {
		child.key = p.node.keys[i]
	}
	child.node.invalid = child.node.invalid || p.node.invalid
	return child
}

// Members yields an object's keys and the positions of their values, in the order written.
func (p Position) Members(yield func(string, Position) bool) {
	if p.absent {
		return
	}
	for i, key := range p.node.keys {
		if !yield(key.text, p.child(i)) {
			return
		}
	}
}

func (p Position) Entries(yield func(Position) bool) {
	for i := 0; p.IsList() && i < len(p.node.items); i++ {
		if !yield(p.child(i)) {
			return
		}
	}
}

// Strings yields every string and key at or below the position.
func (p Position) Strings(yield func(string, Position) bool) {
	if !p.absent {
		p.walkStrings(yield)
	}
}

func (p Position) walkStrings(yield func(string, Position) bool) bool {
	if p.node.kind == stringKind {
		return yield(p.node.text, p)
	}
	for i := range p.node.items {
		child := p.child(i)
		if child.key != nil && !yield(child.key.text, child.Key()) {
			return false
		}
		if !child.walkStrings(yield) {
			return false
		}
	}
	return true
}

// Key returns the position of a member's key, for a fault of the field and not of its value.
func (p Position) Key() Position {
	if p.key == nil || p.absent || p.node.invalid {
		return p
	}
	return Position{file: p.file, node: p.key}
}

// Within narrows the position of a string to one of its bytes. That has an effect only in a | block, such as a script.
func (p Position) Within(offset int) Position {
	p.offset = offset + 1
	return p
}

// WithinAt is Within for a line and a column of the string.
func (p Position) WithinAt(at point) Position {
	return p.Within(textfile.OffsetOf(p.node.text, at))
}

// Exists reports whether a value other than null is written here.
func (p Position) Exists() bool { return !p.absent && p.node.kind != nullKind }

// IsList reports whether a list is written here.
func (p Position) IsList() bool { return !p.absent && p.node.kind == listKind }

// IsObject reports whether an object is written here.
func (p Position) IsObject() bool { return !p.absent && p.node.kind == mapKind }

// Text returns the scalar written here, or "".
func (p Position) Text() string {
	if !p.Exists() {
		return ""
	}
	return p.node.text
}

// Remove deletes the members of an object for which unwanted returns true.
func (p Position) Remove(unwanted func(key string, at Position) bool) {
	if !p.IsObject() {
		return
	}
	var kept node
	for i, key := range p.node.keys {
		if !unwanted(key.text, p.child(i)) {
			kept.addMember(key, p.node.items[i])
		}
	}
	p.node.keys, p.node.items = kept.keys, kept.items
}

// Damaged reports whether the value here, or a part of it, could not be decoded. That fault has been reported already, so a
// check should not complain of what then seems to be missing.
func (p Position) Damaged() bool { return p.alreadyReported() || !p.absent && p.node.damaged }

// alreadyReported reports whether the value here is invalid, or is missing from an object that has an unknown key.
func (p Position) alreadyReported() bool { return p.node.invalid || p.absent && p.node.unknownKey }

// Errorf reports an error, unless the value here could not be decoded.
func (p Position) Errorf(format string, args ...any) { p.add(false, format, args) }

// Warnf is like Errorf for a warning.
func (p Position) Warnf(format string, args ...any) { p.add(true, format, args) }

// Check reports err unless it is nil.
func (p Position) Check(err error) {
	if err != nil {
		p.Errorf("%v", err)
	}
}

func (p Position) add(warning bool, format string, args []any) {
	if !p.alreadyReported() && !p.file.Full() {
		p.file.Add(p.point(), warning, fmt.Sprintf(format, args...))
	}
}

// point returns the line and the column at which a fault is shown. For a list or an object that is its key, since the value's
// own first line belongs to its first entry.
func (p Position) point() point {
	if p.key != nil && (!p.node.isScalar() || p.node.kind == nullKind) {
		return p.key.at
	}
	if text := p.node.text; p.node.literal && p.offset > 0 && p.offset <= len(text) {
		// The block's text has lost its indentation, so the column is counted from the end of the line.
		rest, _, _ := strings.Cut(text[p.offset-1:], "\n")
		number := p.node.at.Line + 1 + strings.Count(text[:p.offset-1], "\n")
		line, _ := cutAtLine(p.file.text, number)
		return point{Line: number, Column: max(utf8.RuneCount(line)-utf8.RuneCountInString(rest), 0) + 1}
	}
	return p.node.at
}

func (p Position) Line() int { return p.point().Line }

func (p Position) Column() int { return p.point().Column }

func (p Position) SameFile(other Position) bool { return p.file == other.file }

// Suggest returns the end of a message that offers the name nearest to a wrong one, or "".
func (p Position) Suggest(wrong string, names iter.Seq[string]) string {
	return didYouMean(p.Nearest(wrong, names))
}

// Nearest returns the name that a wrong one is most likely a misspelling of, or "".
func (p Position) Nearest(wrong string, names iter.Seq[string]) string {
	return p.file.nearest(wrong, names)
}

func (f *File) nearest(wrong string, names iter.Seq[string]) string {
	if f.noSuggestions || !f.MaySuggest() || len(wrong) > textfile.MaxMessageBytes {
		return ""
	}
	name, _ := lang.Nearest(wrong, slices.Collect(names))
	return name
}

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", name)
}

// Join lists words for a message, as in "a, b or c".
func Join(words []string, conjunction string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
