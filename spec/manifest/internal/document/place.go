package document

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirflow/weir/spec/lang"
)

// Place is where a value is written. Checks carry one beside each decoded value, to say where
// its faults are. The place of a value that is not written is the nearest thing around it.
type Place struct {
	report    *Report
	node, key *node
	absent    bool
	offset    int // from 1, if the place is inside a string
}

// Nowhere returns the place of a value that comes from no file. Its faults go unseen.
func Nowhere() Place { return Place{report: &Report{}, node: &node{kind: nullKind}, absent: true} }

// Field returns the place of an object's member.
func (p Place) Field(name string) Place {
	if i := p.node.find(name); i >= 0 && !p.absent {
		return p.child(i)
	}
	p.absent = true
	return p
}

// Index returns the place of a list's entry.
func (p Place) Index(i int) Place {
	if p.node.kind == listKind && i < len(p.node.items) && !p.absent {
		return p.child(i)
	}
	p.absent = true
	return p
}

func (p Place) child(i int) Place {
	child := Place{report: p.report, node: p.node.items[i]}
	if p.node.kind == mapKind {
		child.key = p.node.keys[i]
	}
	child.node.invalid = child.node.invalid || p.node.invalid
	return child
}

// Members yields an object's keys and the places of their values, in the order written.
func (p Place) Members(yield func(string, Place) bool) {
	if p.absent {
		return
	}
	for i, key := range p.node.keys {
		if !yield(key.text, p.child(i)) {
			return
		}
	}
}

// Entries yields the places of a list's entries.
func (p Place) Entries(yield func(Place) bool) {
	for i := 0; p.IsList() && i < len(p.node.items); i++ {
		if !yield(p.child(i)) {
			return
		}
	}
}

// Strings yields every string and key at or below the place.
func (p Place) Strings(yield func(string, Place) bool) {
	if !p.absent {
		p.strings(yield)
	}
}

func (p Place) strings(yield func(string, Place) bool) bool {
	if p.node.kind == stringKind {
		return yield(p.node.text, p)
	}
	for i := range p.node.items {
		child := p.child(i)
		if child.key != nil && !yield(child.key.text, child.Key()) || !child.strings(yield) {
			return false
		}
	}
	return true
}

// Key returns the place of a member's key, for a fault of the field and not of its value.
func (p Place) Key() Place {
	if p.key == nil || p.absent || p.node.invalid {
		return p
	}
	return Place{report: p.report, node: p.key}
}

// Within narrows the place of a string to one of its bytes. That tells only in a | block, such as a script.
func (p Place) Within(offset int) Place {
	p.offset = offset + 1
	return p
}

// Exists reports whether a value other than null is written here.
func (p Place) Exists() bool { return !p.absent && p.node.kind != nullKind }

// IsList reports whether a list is written here.
func (p Place) IsList() bool { return !p.absent && p.node.kind == listKind }

// IsObject reports whether an object is written here.
func (p Place) IsObject() bool { return !p.absent && p.node.kind == mapKind }

// Text returns the scalar written here, or "".
func (p Place) Text() string {
	if !p.Exists() {
		return ""
	}
	return p.node.text
}

// Remove takes out of an object the members that unwanted picks.
func (p Place) Remove(unwanted func(key string, at Place) bool) {
	if !p.IsObject() {
		return
	}
	var keys, items []*node
	for i, key := range p.node.keys {
		if !unwanted(key.text, p.child(i)) {
			keys, items = append(keys, key), append(items, p.node.items[i])
		}
	}
	p.node.keys, p.node.items = keys, items
}

// Damaged reports whether something meant to be here could not be decoded. What then seems
// to be missing may not be, and the cause has been reported.
func (p Place) Damaged() bool { return p.explained() || !p.absent && p.node.damaged }

func (p Place) explained() bool { return p.node.invalid || p.absent && p.node.unknownKey }

// Errorf reports an error, unless the value here could not be decoded.
func (p Place) Errorf(format string, args ...any) { p.add(false, format, args) }

// Warnf is like Errorf for a warning.
func (p Place) Warnf(format string, args ...any) { p.add(true, format, args) }

// Check reports err unless it is nil.
func (p Place) Check(err error) {
	if err != nil {
		p.Errorf("%v", err)
	}
}

func (p Place) add(warning bool, format string, args []any) {
	if !p.explained() && !p.report.full() {
		p.report.add(p.position(), warning, fmt.Sprintf(format, args...))
	}
}

// position prefers the key of a list or an object, whose own first line belongs to its first entry.
func (p Place) position() position {
	if p.key != nil && (!p.node.isScalar() || p.node.kind == nullKind) {
		return p.key.position
	}
	if text := p.node.text; p.node.literal && p.offset > 0 && p.offset <= len(text) {
		// The rest of the line is the same in the file, where indentation comes before it.
		rest, _, _ := strings.Cut(text[p.offset-1:], "\n")
		number := p.node.line + 1 + strings.Count(text[:p.offset-1], "\n")
		line, _ := cutAtLine(p.report.source, number)
		return position{number, max(utf8.RuneCount(line)-utf8.RuneCountInString(rest), 0) + 1}
	}
	return p.node.position
}

// Line returns the place's line.
func (p Place) Line() int { return p.position().line }

// Column returns the place's column.
func (p Place) Column() int { return p.position().column }

// SameFile reports whether two places are in one file.
func (p Place) SameFile(other Place) bool { return p.report == other.report }

// Suggest returns the end of a message that offers the name nearest to a wrong one, or "".
func (p Place) Suggest(wrong string, names iter.Seq[string]) string {
	return didYouMean(p.Nearest(wrong, names))
}

// Nearest returns the name that a wrong one is most likely a misspelling of, or "".
func (p Place) Nearest(wrong string, names iter.Seq[string]) string {
	return p.report.nearest(wrong, names)
}

func (r *Report) nearest(wrong string, names iter.Seq[string]) string {
	if r.errors >= maxSuggestions || len(wrong) > maxMessageBytes {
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
