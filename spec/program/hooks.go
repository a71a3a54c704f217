package program

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// Hook is a call that runs beside or after another.
type Hook struct {
	Call
	Expression string
	// OfCall is set if the hook runs once for the whole call, and OfItems if it runs for each item of a loop. Both may be set.
	OfCall, OfItems bool
	// Watches is what the expression reads outside its owner. A change to any of that makes the scheduler test it again.
	Watches Subjects
}

// Subjects is a set of things that hooks watch.
type Subjects uint8

// A hook's expression can read these.
const (
	// WatchSiblings is the other steps of the owner's step group.
	WatchSiblings Subjects = 1 << iota
	WatchOutputs
	WatchFailures
	WatchDuration

	// WatchWorkflow is all that belongs to the workflow as a whole.
	WatchWorkflow = WatchOutputs | WatchFailures | WatchDuration
)

// IsExit reports whether the hook runs when its owner completes.
func (h *Hook) IsExit() bool { return h.Name == spec.ExitHook }

// RunsFor reports whether the hook runs for a step: one item of a loop if item is set, or else the step of the whole call.
func (h *Hook) RunsFor(item bool) bool { return (item && h.OfItems) || (!item && h.OfCall) }

// compileHooks gives a call its hooks. t holds the call, and is nil for the entrypoint's.
func (p *Program) compileHooks(owner *Call, t *Template, hooks map[string]spec.Hook) {
	var exit []*Hook
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		h := hooks[name]
		call := &spec.Call{Name: name, Template: h.Template, TemplateRef: h.TemplateRef, Arguments: h.Arguments}
		hook := &Hook{Call: Call{Call: call}, Expression: h.Expression, OfCall: !owner.Looped(), OfItems: owner.Looped()}
		if owner.Looped() && t.DAG != nil && !hook.needsItem(owner) {
			// As in Argo, a looped task's hooks are its TaskGroup's, and each item has the exit hook as well.
			hook.OfCall, hook.OfItems = true, hook.IsExit()
		}
		if hook.IsExit() {
			exit = append(exit, hook)
			continue
		}
		hook.Watches = watched(expressionReferences(h.Expression), owner, t)
		owner.Hooks = append(owner.Hooks, hook)
		p.Watched |= hook.Watches
	}
	owner.Hooks = append(owner.Hooks, exit...)
}

// needsItem reports whether a hook of a looped task reads anything that only the task's items have.
func (h *Hook) needsItem(task *Call) bool {
	references := expressionReferences(h.Expression)
	for _, expression := range appendFromExpressions(nil, h.Arguments.Artifacts) {
		references = append(references, expressionReferences(expression)...)
	}
	for text := range (&spec.Template{Steps: [][]spec.Call{{*h.Call.Call}}}).Strings {
		found, _ := lang.References(text) // validation has refused what does not parse
		references = append(references, found...)
	}
	own := "tasks." + task.Name + "."
	return reads(references, "item", own+"outputs", own+"exitCode", own+"hostNodeName", own+"ip")
}

// watched returns the subjects among the references of a hook's expression.
func watched(references []lang.Reference, owner *Call, t *Template) (subjects Subjects) {
	for subject, name := range map[Subjects]string{WatchOutputs: "outputs", WatchFailures: "failures", WatchDuration: "duration"} {
		if reads(references, "workflow."+name) {
			subjects |= subject
		}
	}
	for _, reference := range references {
		root, rest, _ := strings.Cut(reference.Name, ".")
		if root != "steps" || t == nil || t.DAG != nil {
			continue
		}
		// An unknown name is computed at run time, and may be that of any step.
		name, _, _ := strings.Cut(rest, ".")
		if other := t.calls[name]; other == nil || (other != owner && other.Group == owner.Group) {
			subjects |= WatchSiblings
		}
	}
	return subjects
}

// expressionReferences lists what an expression reads, also through the tags in it.
func expressionReferences(expression string) (references []lang.Reference) {
	if lang.HasTag(expression) {
		references, _ = lang.References("{{=" + expression + " }}")
	} else if expression != "" {
		references, _ = lang.ExpressionReferences(expression)
	}
	return references
}

// reads reports whether a reference is to one of the variables, to a part of it, or to a map that holds it.
func reads(references []lang.Reference, names ...string) bool {
	return slices.ContainsFunc(references, func(r lang.Reference) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(r.Name+".", name+".") || strings.HasPrefix(name, r.Name+".")
		})
	})
}
