package nomad

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/weirflow/weir/spec/lang"
)

// block reads one HCL block. It remembers which names its reader has asked for, so that refuseRest can report all others.
type block struct {
	*file
	body *hclsyntax.Body
	at   hcl.Range
	// title is what messages call the block, and label is the name after its type.
	title, label string
	// expected has the names that have been asked for. The value is true for a block and false for an attribute.
	expected map[string]bool
}

func (b *block) expect(name string, isBlock bool) {
	if b.expected == nil {
		b.expected = map[string]bool{}
	}
	b.expected[name] = isBlock
}

func (b *block) attribute(name string) *value {
	b.expect(name, false)
	if a := b.body.Attributes[name]; a != nil {
		return &value{file: b.file, name: name, at: a.NameRange, expression: a.Expr}
	}
	return nil
}

func (b *block) required(name string) *value {
	v := b.attribute(name)
	if v == nil {
		b.errorf(b.at, "%s needs %s", b.title, name)
	}
	return v
}

// attributes returns all attributes, in the order in which they are written.
func (b *block) attributes() (all []*value) {
	for _, a := range b.sortedAttributes() {
		all = append(all, b.attribute(a.Name))
	}
	return all
}

func (b *block) sortedAttributes() []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(b.body.Attributes), func(x, y *hclsyntax.Attribute) int {
		return cmp.Compare(x.NameRange.Start.Byte, y.NameRange.Start.Byte)
	})
}

// word is the form of a name. Names become the names of steps, so they hold none of the punctuation of a step's path.
const word = `[a-zA-Z0-9][-_a-zA-Z0-9]{0,62}`

type nameRule struct {
	pattern *regexp.Regexp
	form    string
}

// labelled has the rule for each kind of block that has a name. It is lazy because these patterns are slow to compile.
var labelled = sync.OnceValue(func() map[string]nameRule {
	return map[string]nameRule{
		"job":    {regexp.MustCompile(`^[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`), "'-', '_' and '.', with a letter or digit at both ends"},
		"group":  {regexp.MustCompile(`^` + word + `$`), "'-' and '_', and start with a letter or digit"},
		"device": {regexp.MustCompile(`^[-.a-z0-9]{1,63}/` + word + `$`), `'-' and '.' on each side of one '/', as in "nvidia/gpu"`},
		"task":   {regexp.MustCompile(`^` + word + `$`), "'-' and '_', and start with a letter or digit"},
	}
})

// blocks returns the inner blocks of a kind, and checks the name of each.
func (b *block) blocks(kind string, required bool) (all []*block) {
	b.expect(kind, true)
	for _, found := range b.body.Blocks {
		if found.Type != kind {
			continue
		}
		inner := &block{file: b.file, body: found.Body, at: found.TypeRange, title: kind}
		switch name, has := labelled()[kind]; {
		case !has && len(found.Labels) > 0:
			b.errorf(found.LabelRanges[0], "%s takes no name", kind)
		case has && len(found.Labels) != 1:
			b.errorf(inner.at, "%s needs exactly one name", kind)
		case has && !name.pattern.MatchString(found.Labels[0]):
			b.errorf(found.LabelRanges[0], "%.80q is not a valid %s name: use at most 63 letters, digits, %s", found.Labels[0], kind, name.form)
		case has:
			inner.label, inner.title = found.Labels[0], fmt.Sprintf("the %s %q", kind, found.Labels[0])
		}
		all = append(all, inner)
	}
	if len(all) == 0 && required {
		b.errorf(b.at, "%s needs a %s block", b.title, kind)
	}
	return all
}

// only returns the one block of a kind, or nil.
func (b *block) only(kind string, required bool) *block {
	all := b.blocks(kind, required)
	if len(all) == 0 {
		return nil
	}
	if len(all) > 1 {
		b.errorf(all[1].at, "%s may have only one %s block", b.title, kind)
	}
	return all[0]
}

// named returns the blocks of a kind. There must be at least one, and their names must differ.
func (b *block) named(kind string) []*block {
	all, seen := b.blocks(kind, true), map[string]bool{}
	for _, inner := range all {
		if seen[inner.label] && inner.label != "" {
			b.errorf(inner.at, "%s is there twice", inner.title)
		}
		seen[inner.label] = true
	}
	return all
}

// refuseRest reports each attribute and block that has not been asked for.
func (b *block) refuseRest() {
	for _, a := range b.sortedAttributes() {
		b.refuseUnexpected(a.Name, false, a.NameRange)
	}
	for _, inner := range b.body.Blocks {
		b.refuseUnexpected(inner.Type, true, inner.TypeRange)
	}
}

func (b *block) refuseUnexpected(name string, isBlock bool, at hcl.Range) {
	switch wantBlock, asked := b.expected[name]; {
	case !asked:
		hint := ""
		if b.MaySuggest() {
			hint = lang.Suggest(name, slices.Collect(maps.Keys(b.expected)))
		}
		b.errorf(at, "Weir does not run %.80q in %s%s", name, b.title, hint)
	case wantBlock && !isBlock:
		b.errorf(at, "%s is a block: write %[1]s { ... }", name)
	case isBlock && !wantBlock:
		b.errorf(at, "%s is not a block: write %[1]s = ...", name)
	}
}
