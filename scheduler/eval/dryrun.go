package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// DryRun evaluates a workflow none of whose tasks will run. Its caller puts steps in the draft and calls the methods of Context,
// as the scheduler does. Two things differ from a real run:
//
//   - A tag whose value only a run can give stays as it is written, and makes the text around it partial.
//   - A tag that fails stays too, and its error goes to OnProblem, so that the rest of the workflow can still be shown.
type DryRun struct {
	*Context
	OnProblem func(error)
}

// NewDryRun makes c evaluate for a dry run. If c's header has no name, the name counts as generated.
func NewDryRun(c *Context) *DryRun {
	c.dryRun = &DryRun{Context: c}
	return c.dryRun
}

// partialMark stands before each tag that a dry run has left. It travels with the text through parameters and loop items,
// so whatever is made from a partial text is partial too. It is a Unicode noncharacter, which ordinary text does not hold.
const partialMark = "\uFDD3"

func isPartial(text string) bool { return strings.Contains(text, partialMark) }

// Readable returns a text from a dry run as a person should see it, and reports whether all of it is known.
func Readable(text string) (readable string, known bool) {
	return strings.ReplaceAll(text, partialMark, ""), !isPartial(text)
}

// RenderCall renders text that is written in the call that a step comes from.
func (d *DryRun) RenderCall(s *structs.Step, text string) string {
	return d.render(d.callScope(s), text)
}

// RenderBody renders text that is written in a step's own template.
func (d *DryRun) RenderBody(s *structs.Step, text string) string {
	return d.render(d.bodyScope(s), text)
}

// render takes one tag at a time, so that a tag without a value does not hide the values of the others.
func (d *DryRun) render(s *scope, text string) string {
	var out strings.Builder
	for piece, isTag := range lang.Pieces(text) {
		// A tag that was left belongs to the scope where it was written, and could mean something else in this one.
		if isTag && !strings.HasSuffix(out.String(), partialMark) {
			piece = d.renderTag(s, piece)
		}
		if err := limits.TaskBytes.Check("the rendered text", out.Len()+len(piece)); err != nil {
			d.OnProblem(err)
			return out.String() + partialMark
		}
		out.WriteString(piece)
	}
	return out.String()
}

func (d *DryRun) renderTag(s *scope, tag string) string {
	_, isSimple := lang.WholeTag(tag)
	value, err := d.Lang.Render(tag, dryScope{scope: s, allowsPartial: isSimple})
	// As in Context.Loop, it is not an error if a loop's condition fails before it has an item, or if the list of a skipped loop does.
	if err != nil && !s.wholeLoop && !s.hidesCalls {
		d.OnProblem(err)
	}
	if err != nil || value.Late {
		return partialMark + tag
	}
	return value.Text
}

// configMapSource is scope.source for a parameter that comes from a ConfigMap. It returns a placeholder if there is no value.
func (d *DryRun) configMapSource(s *scope, p *spec.Parameter) string {
	ref := p.ValueFrom.ConfigMapKeyRef
	name, key := d.render(s, ref.Name), d.render(s, ref.Key)
	if isPartial(name + key) {
		return partialMark + fmt.Sprintf("{{the key %s of the ConfigMap %s}}", key, name)
	}
	text, err := s.configMapSource(p)
	if err != nil {
		d.OnProblem(err)
		return partialMark + "{{" + p.Name + "}}"
	}
	return text
}

// dryScope is a scope without the variables that only a run can give.
type dryScope struct {
	scope *scope
	// allowsPartial is set for a simple tag, which only copies its value. An expression cannot compute with a partial one.
	allowsPartial bool
}

// Lookup implements lang.Scope.
func (d dryScope) Lookup(name string) (string, error) {
	if d.scope.needsRun(name) {
		return "", lang.ErrLater
	}
	value, err := d.scope.Lookup(name)
	if isPartial(value) && !d.allowsPartial {
		return "", lang.ErrLater
	}
	return value, err
}

// Names implements lang.Scope.
func (d dryScope) Names(prefix string) []string {
	if d.scope.needsRun(prefix) {
		return nil
	}
	return d.scope.Names(prefix)
}

// needsRun reports whether only a run can give the variable, or those below it.
func (s *scope) needsRun(name string) bool {
	root, rest, _ := strings.Cut(name, ".")
	field, _, _ := strings.Cut(rest, ".")
	switch {
	case root == "item":
		return s.itemNeedsRun()
	case root == "inputs" || root == "outputs":
		return field == "artifacts" && !strings.HasSuffix(name, ".path")
	case root != "workflow":
		return slices.Contains([]string{"steps", "tasks", "pod", "node", "retries", "lastRetry"}, root)
	case field == "name":
		return s.Header.Name == ""
	case field == "labels" || field == "annotations":
		return s.Program.Spec.WorkflowMetadata != nil // Prepare does not apply it in a dry run.
	}
	return slices.Contains([]string{"uid", "creationTimestamp", "scheduledTime", "status", "duration", "failures", "outputs"}, field)
}

// itemNeedsRun reports whether only a run can give the list of the loop around the scope, or the keys of its item.
func (s *scope) itemNeedsRun() bool {
	for ; s != nil; s = s.caller() {
		if s.item != nil {
			return s.step(s.item.Parent).Items == nil || slices.ContainsFunc(itemKeys(s.itemOf(s.item)), isPartial)
		}
	}
	return false
}
