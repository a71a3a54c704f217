package eval

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// ReferenceError is a tag in a call's own text that has no value. In steps, Argo blames the group for these.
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

func (s *scope) when(condition string) (string, error) {
	rendered, err := s.renderLate(condition)
	if err != nil {
		return "", &ReferenceError{fmt.Errorf("when: %w", err)}
	}
	if rendered.Late && s.beforeItems || s.dryRun != nil && isPartial(rendered.Text) {
		return "", nil
	}
	text := rendered.AsWritten()
	if runs, err := lang.When(text); runs || err != nil {
		return "", err
	}
	return fmt.Sprintf("when '%s' evaluated false", text), nil
}

// Loop is what a looped call comes to: items, or else the reason why it is skipped whole.
type Loop struct {
	Items   *structs.Items
	Count   int
	Skipped string
}

// Loop expands a looped call.
func (c *Context) Loop(s *structs.Step, call *program.Call) (Loop, error) {
	// `when` is judged for each item. But one that is false whatever the item excuses the list,
	// which may come from a step that was skipped too.
	sc := c.callScope(s)
	sc.beforeItems = true
	skipped, _ := sc.when(call.When)
	sc.beforeItems, sc.noCalls = false, skipped != ""
	items, count, err := sc.items(call.Call)
	switch {
	case err == nil && count > 0:
		return Loop{Items: items, Count: count}, nil
	case skipped != "":
		return Loop{Skipped: skipped}, nil
	default:
		return Loop{Skipped: "Skipped, empty params"}, err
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

// StaticKey is the template that a step's call names, as far as that is known without rendering anything.
func (c *Context) StaticKey(s *structs.Step, call *program.Call) string {
	if call.InlineKey != "" {
		return call.InlineKey
	}
	key, _ := c.Program.Resolve(c.callerKey(s), call.Template, call.TemplateRef)
	return key
}

// callerKey is the key of the template that holds a step's call, or "" for the workflow.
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
		return "", nil // only its attempts can have that name
	}
	name := rendered.AsWritten()
	if err == nil {
		err = spec.ValidDisplayName(name)
	}
	return name, err
}
