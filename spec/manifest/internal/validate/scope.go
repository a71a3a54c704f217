package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec/lang"
)

// scope says which variables the tags in a text can use. It is passed by value, so a check can adjust its own copy.
type scope struct {
	*workflow
	template *template // nil outside templates
	inputs   *variables
	caller   *scope // set for an inline template, which sees what its caller sees

	calls   *callSet
	current *call // nil in a group's outputs, which see all its calls
	inLoop  bool
	inHook  bool

	// deferred is set in a value that is passed to another template, which may fill in tags such as {{pod.name}}.
	deferred bool
	// anywhere is set in a text that may become part of any template, so that only workflow.* can be checked.
	anywhere bool
}

func (s scope) deferring() scope {
	s.deferred = true
	return s
}

// checkTags checks the tags of every string at or below a position.
func (s scope) checkTags(at position) {
	for text, at := range at.Strings {
		s.checkText(text, at)
	}
}

func (s scope) checkText(text string, at position) {
	if !lang.HasTag(text) {
		return
	}
	references, err := lang.References(text)
	at.Check(err)
	for _, ref := range references {
		s.checkReference(ref, at.Within(ref.Offset))
	}
}

// checkExpression checks an expression that is written without braces. own names the variables that only it can use.
func (s scope) checkExpression(at position, own ...string) {
	text := at.Text()
	if text == "" || lang.HasTag(text) {
		return
	}
	references, err := lang.ExpressionReferences(text)
	at.Check(err)
	for _, ref := range references {
		if root, _, _ := strings.Cut(ref.Name, "."); !slices.Contains(own, root) {
			s.checkReference(ref, at)
		}
	}
}

// roots are the first words of Weir's variables.
var roots = []string{"workflow", "inputs", "outputs", "steps", "tasks", "item", "pod", "node", "retries", "lastRetry"}

func (s scope) checkReference(ref lang.Reference, at position) {
	root, rest, _ := strings.Cut(ref.Name, ".")
	if !slices.Contains(roots, root) {
		checkForeignName(ref, root, rest, at)
		return
	}
	// A word by itself, such as {{ steps }}, may well belong to another template language.
	bareWord := rest == "" && root != "item" && root != "retries" && !ref.Expression
	if bareWord || s.anywhere && root != "workflow" {
		return
	}
	problem := s.resolve(ref, root, at)
	if problem == "" {
		return
	}
	if ref.Name == "item" && ref.Spaced && s.template != nil && s.template.body.IsPod() && s.caller == nil {
		at.Warnf("{{ item }} is left as it is, for a tool such as Ansible: %s", problem)
	} else {
		reportUnresolved(ref, problem, at)
	}
}

// checkForeignName checks a name that is not one of Weir's variables. A simple tag with such a name is left as it is.
func checkForeignName(ref lang.Reference, root, rest string, at position) {
	if root == "" {
		return
	}
	switch {
	case ref.Expression && !ref.Optional:
		at.Errorf("unknown name %q in an expression%s", root, at.Suggest(root, slices.Values(roots)))
	case strings.HasPrefix(rest, "parameters.") || strings.Contains(rest, ".outputs."):
		if advice := at.Suggest(root, slices.Values(roots)); advice != "" {
			at.Warnf("{{%s}} is left as it is, because %q is no variable%s", ref.Name, root, advice)
		}
	}
}

// reportUnresolved reports a variable that has no value. An expression that guards its use, as with ??, is not an error.
func reportUnresolved(ref lang.Reference, problem string, at position) {
	switch {
	case !ref.Expression:
		at.Errorf("cannot resolve {{%s}}: %s", ref.Name, problem)
	case !ref.Optional:
		at.Errorf("cannot resolve %s in an expression: %s", ref.Name, problem)
	case strings.HasPrefix(ref.Name, "steps.") || strings.HasPrefix(ref.Name, "tasks."):
		at.Warnf("%s never has a value: %s", ref.Name, problem)
	}
}

// resolve returns why a reference to one of Weir's variables has no value in this scope, or "" if it has one.
func (s scope) resolve(ref lang.Reference, root string, at position) string {
	switch root {
	case "workflow":
		return s.globals.lookup(ref, len(root), at)
	case "retries", "lastRetry":
		if t := s.template; t != nil && t.effective.RetryStrategy == nil && !s.deferred && !s.isStored && s.caller == nil {
			at.Warnf("%s has no value: %s has no retryStrategy", ref.Name, t.title())
		}
		if root == "retries" {
			return plainVariable.lookup(ref, len(root), at)
		}
		return lastRetryVariables.lookup(ref, len(root), at)
	case "pod":
		if !s.deferred && (s.template == nil || !s.template.body.IsPod()) {
			return "only a template that runs a process has a pod"
		}
		return podVariables.lookup(ref, len(root), at)
	case "node":
		return nodeVariables.lookup(ref, len(root), at)
	case "outputs":
		if s.template == nil {
			return "only a template has outputs"
		}
		return ownOutputVariables(s.template).lookup(ref, len(root), at)
	}
	problem := s.resolveLocal(ref, root, at)
	if problem == "" || s.caller == nil || s.hasCall(ref, root) {
		return problem
	}
	// An inline template also sees its caller's variables. If both scopes fail, the better explanation comes from the one
	// that has variables of this kind at all.
	outer := s.caller.resolve(ref, root, at)
	if outer == "" || root != "inputs" && !s.hasCalls(root) && !s.inLoop {
		return outer
	}
	return problem
}

// resolveLocal is resolve for inputs, item, steps and tasks, without looking at an inline template's caller.
func (s scope) resolveLocal(ref lang.Reference, root string, at position) string {
	switch {
	case root == "item":
		return s.resolveItem(ref, at)
	case s.template == nil:
		return "only a template has " + root
	case root == "inputs":
		return s.inputs.lookup(ref, len(root), at)
	}
	return s.resolveCall(ref, root, at)
}

func (s scope) resolveItem(ref lang.Reference, at position) string {
	if !s.inLoop {
		return "only a step or task with withItems, withParam or withSequence has an item, which it passes on as an argument"
	}
	key, keyed := strings.CutPrefix(ref.Name, "item.")
	if !keyed {
		return ""
	}
	if s.current.WithSequence != nil {
		return "the items of withSequence are numbers"
	}
	known := map[string]bool{}
	for item := range s.current.at.Field("withItems").Entries {
		for k := range item.Members {
			if k == key || ref.Dynamic || lang.HasTag(k) {
				return ""
			}
			known[k] = true
		}
	}
	if len(s.current.WithItems) == 0 {
		return ""
	}
	return fmt.Sprintf("no item has the key %q%s", key, at.Suggest(key, maps.Keys(known)))
}

func (s scope) hasCalls(root string) bool { return s.calls != nil && s.calls.root == root }

func (s scope) hasCall(ref lang.Reference, root string) bool {
	return s.hasCalls(root) && s.calls.byName[callName(ref)] != nil
}

// callName returns the x of steps.x.status.
func callName(ref lang.Reference) string {
	_, rest, _ := strings.Cut(ref.Name, ".")
	name, _, _ := strings.Cut(rest, ".")
	return name
}

// resolveCall resolves steps.* and tasks.*.
func (s scope) resolveCall(ref lang.Reference, root string, at position) string {
	name := callName(ref)
	switch {
	case ref.Name == root+".name": // of the step that called this template
		return ""
	case s.calls == nil:
		return fmt.Sprintf("%s are not visible here: pass the value in as an argument", root)
	case !s.hasCalls(root):
		return fmt.Sprintf("a %s template has %s, not %s", s.template.body, s.calls.root, root)
	case name == "":
		return ""
	}
	all := s.calls
	c := all.byName[name]
	if c == nil && all.damaged {
		return ""
	}
	if c == nil {
		return fmt.Sprintf("there is no %s named %q%s", all.noun, name, at.Suggest(name, maps.Keys(all.byName)))
	}
	lookUpRest := func() string { return c.variables().lookup(ref, len(root)+1+len(name), at) }
	switch {
	case s.current == nil, s.inHook && c.rank == s.current.rank:
		// A group's outputs see all its calls, and a hook sees its owner and the steps beside it.
		return lookUpRest()
	case c == s.current:
		return fmt.Sprintf("only the hooks of a %s can refer to the %[1]s itself", all.noun)
	case all.graph != nil:
		task := s.current
		// Whether one task depends on the other is answered later, for all references at once.
		all.ancestorChecks = append(all.ancestorChecks, ancestorCheck{pair{task.rank, c.rank}, func() {
			reportUnresolved(ref, fmt.Sprintf("the task %q does not depend on %q", task.Name, name), at)
		}})
	case c.rank >= s.current.rank:
		return fmt.Sprintf("the step %q does not run before %q", name, s.current.Name)
	}
	return lookUpRest()
}
