package eval

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// ReferenceError is a tag without a value in a call's own text. In a steps template it fails the step group, as in Argo.
type ReferenceError struct{ err error }

func (e *ReferenceError) Error() string { return e.err.Error() }
func (e *ReferenceError) Unwrap() error { return e.err }

// When returns why a step is skipped, or "" if it runs.
func (c *Context) When(s *structs.Step, call *program.Call) (string, error) {
	if call.When == "" {
		return "", nil
	}
	return c.callScope(s).when(call.When)
}

// when is When in this scope. A condition that cannot be decided yet skips nothing.
func (s *scope) when(condition string) (string, error) {
	rendered, err := s.renderLate(condition)
	if err != nil {
		return "", &ReferenceError{fmt.Errorf("when: %w", err)}
	}
	if rendered.Late && s.wholeLoop || s.dryRun != nil && isPartial(rendered.Text) {
		return "", nil
	}
	text := rendered.AsWritten()
	if runs, err := lang.When(text); runs || err != nil {
		return "", err
	}
	return fmt.Sprintf("when '%s' evaluated false", text), nil
}

// Loop is an expanded looped call: its items, or else the reason why the whole loop is skipped.
type Loop struct {
	Items   *structs.Items
	Count   int
	Skipped string
}

// NoItems is Argo's reason for skipping a loop whose list is empty.
const NoItems = "Skipped, empty params"

// Loop expands a looped call.
func (c *Context) Loop(s *structs.Step, call *program.Call) (Loop, error) {
	// `when` is evaluated for each item. But if it is false whatever the item, the list need not be valid,
	// since it may come from a step that was skipped too.
	sc := c.callScope(s)
	sc.wholeLoop = true
	skipped, _ := sc.when(call.When)
	sc.wholeLoop = false
	sc.hidesCalls = skipped != ""
	items, count, err := sc.items(call.Call)
	switch {
	case err == nil && count > 0:
		return Loop{Items: items, Count: count}, nil
	case skipped != "":
		return Loop{Skipped: skipped}, nil
	default:
		return Loop{Skipped: NoItems}, err
	}
}

// TemplateKey returns the key of the template that a call names.
func (c *Context) TemplateKey(s *structs.Step, call *program.Call) (string, error) {
	if call.InlineKey != "" {
		return call.InlineKey, nil
	}
	name, ref := call.Template, call.TemplateRef
	if ref != nil || lang.HasTag(name) {
		f := fields{scope: c.callScope(s)}
		name, ref = f.text("template", name), rendered(&f, "templateRef", ref)
		if f.err != nil {
			return "", &ReferenceError{f.err}
		}
	}
	return c.Program.Resolve(c.callerKey(s), name, ref)
}

// StaticKey returns the key of the template that a call names, or "" if that cannot be known without rendering.
func (c *Context) StaticKey(s *structs.Step, call *program.Call) string {
	if call.InlineKey != "" {
		return call.InlineKey
	}
	key, _ := c.Program.Resolve(c.callerKey(s), call.Template, call.TemplateRef)
	return key
}

// callerKey returns the key of the template that holds a step's call, or "" for the workflow.
func (c *Context) callerKey(s *structs.Step) string {
	if borrowed, _ := c.Program.Stored(); s.Boundary == 0 || len(borrowed) == 0 {
		return ""
	}
	return c.step(s.Boundary).Template
}

// HookHolds reports whether a hook's expression, if it has one, is true of its owner now.
func (c *Context) HookHolds(owner *structs.Step, hook *program.Hook) (bool, error) {
	if hook.Expression == "" {
		return true, nil
	}
	sc := c.callScope(owner)
	sc.owner = owner
	expression, err := sc.render(hook.Expression)
	if err != nil {
		return false, err
	}
	return c.Lang.Condition(expression, sc)
}

// Targets returns a DAG's rendered target.
func (c *Context) Targets(dag *structs.Step) (string, error) {
	f := fields{scope: c.bodyScope(dag)}
	targets := f.text("target", c.Template(dag).DAG.Target)
	return strings.TrimSpace(targets), f.err
}

// ChosenDisplayName returns the name that a step's template asks to be shown by, or "".
func (c *Context) ChosenDisplayName(s *structs.Step) (string, error) {
	text, ok := c.Template(s).Annotations[spec.AnnotationDisplayName]
	if !ok {
		return "", nil
	}
	rendered, err := c.bodyScope(s).renderLate(text)
	if rendered.Late && s.Kind == structs.KindRetry {
		return "", nil // The name has a tag that only an attempt can fill.
	}
	name := rendered.AsWritten()
	if err == nil {
		err = spec.ValidDisplayName(name)
	}
	return name, err
}
