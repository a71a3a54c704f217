package eval

import (
	"errors"
	"strings"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// scope is the variables at one place in a workflow. Each is worked out from rows when it is asked for,
// so a scope costs nothing to make and a tag costs the same in a workflow of any size.
//
// Some tags can only be filled further down, as {{retries}} in an argument is by the attempt that gets it.
// A text with such tags is late: it is stored with them, and a later scope completes it.
type scope struct {
	*Context
	// body is the step in whose template the text stands. It is nil for the spec's own text.
	body *structs.Step
	// item is the loop item whose call is being rendered.
	item *structs.Step
	// owner is the step whose hook is being rendered. If it is a loop item, steps.NAME means this item and not the whole loop.
	owner *structs.Step
	// ended is the attempt that a retry expression is about.
	ended *structs.Step
	// starting is set while the workflow's parameters are read, before any step exists.
	starting bool
	// hidesCalls hides steps.* and tasks.*. It is set for the list of a loop whose condition is false.
	hidesCalls bool
	// wholeLoop is set while a looped call is rendered as a whole. {{item}} is then late, and never an outer loop's item.
	wholeLoop bool
	// seesCallers is set for the workflow's volumes, which may use the steps and tasks of any template around the body.
	seesCallers bool

	// expansions counts the late parameters that one text has led to, which finds those that refer to each other.
	expansions int
	// renderedBytes counts the fields and parameters that the scope has rendered.
	renderedBytes int
	// reads becomes the basis of the next parameter that the scope makes. outerReads is its value from before the current expression.
	reads, outerReads readHash
}

// produce counts a value that will be stored. Each value has a limit of its own, but a few lines can ask for thousands in one plan.
func (s *scope) produce(bytes int) error {
	s.renderedBytes += bytes
	return limits.ExpressionBytes.Check("the text rendered for one step", s.renderedBytes)
}

// bodyScope returns the scope for text in a step's own template.
func (c *Context) bodyScope(s *structs.Step) *scope { return &scope{Context: c, body: s} }

// callScope returns the scope for text in the call that a step comes from.
func (c *Context) callScope(s *structs.Step) *scope {
	sc := &scope{Context: c}
	if s.Boundary != 0 {
		sc.body = c.step(s.Boundary)
	}
	// The rows between the step and its boundary say whether it is, or lies in, a hook or a loop item.
	for at := s; at.Parent != s.Boundary && at.Parent != structs.TopSeq; {
		parent := c.step(at.Parent)
		if at.Role != structs.RoleChild {
			sc.owner = parent
		} else if parent.Kind == structs.KindLoop {
			sc.item = at
		}
		at = parent
	}
	return sc
}

// caller returns the scope that an inline template also sees, or nil.
func (s *scope) caller() *scope {
	if s.body == nil || !program.IsInline(s.body.Template) && !s.seesCallers {
		return nil
	}
	caller := s.callScope(s.body)
	caller.seesCallers = s.seesCallers
	return caller
}

// Lookup implements lang.Scope.
func (s *scope) Lookup(name string) (string, error) {
	if s.wholeLoop && isItem(name) {
		return "", lang.ErrLater
	}
	value, err := s.ownVariable(name)
	s.charge(len(value))
	if !errors.Is(err, lang.ErrUnknown) {
		s.recordRead(name, value)
		if s.trace != nil && err == nil {
			s.traceRead(name, value)
		}
		return value, err
	}
	if caller := s.caller(); caller != nil {
		caller.reads = s.reads
		value, err = caller.Lookup(name)
		s.reads = caller.reads
		return value, err
	}
	// A bare {{ item }} in a task's own text is left alone, since Ansible playbooks use it.
	if name == "item" && s.body != nil && s.body.Kind == structs.KindPod {
		return "", lang.ErrLater
	}
	// The tag stays for a later scope if it is in a workflow parameter, which some step will use, or if the callee can fill it.
	if s.starting && lang.IsVariable(name) && !strings.HasPrefix(name, "workflow.") || setByCallee(name) {
		return "", lang.ErrLater
	}
	return "", err
}

func isItem(name string) bool { return name == "item" || strings.HasPrefix(name, "item.") }

// setByCallee reports whether an argument may use the variable and leave it to the template that it is passed to.
func setByCallee(name string) bool {
	switch name {
	case "retries", "pod.name", "node.name", "steps.name", "tasks.name":
		return true
	}
	return strings.HasPrefix(name, "lastRetry.")
}

// ownVariable looks a variable up in this scope alone, without the caller's.
func (s *scope) ownVariable(name string) (string, error) {
	root, rest, _ := strings.Cut(name, ".")
	switch {
	case root == "workflow":
		return s.workflowVariable(rest)
	case root == "item" && s.item != nil:
		return itemVariable(s.itemOf(s.item), name)
	case s.body == nil:
		return "", lang.ErrUnknown
	case (root == "steps" || root == "tasks") && rest != "name":
		return s.callVariable(root, rest)
	default:
		return s.bodyVariable(name)
	}
}

// Names implements lang.Scope.
func (s *scope) Names(prefix string) []string {
	var names []string
	for _, key := range s.keys(prefix) {
		name := prefix + "." + key
		if below := s.Names(name); len(below) > 0 {
			names = append(names, below...)
		} else {
			names = append(names, name)
		}
	}
	if caller := s.caller(); caller != nil && len(names) == 0 && (!s.wholeLoop || !isItem(prefix)) {
		return caller.Names(prefix)
	}
	return names
}

// keys lists the names directly below prefix.
func (s *scope) keys(prefix string) []string {
	root, rest, _ := strings.Cut(prefix, ".")
	switch {
	case root == "workflow":
		return s.workflowKeys(rest)
	case prefix == "item" && s.item != nil:
		return itemKeys(s.itemOf(s.item))
	case s.body == nil:
		return nil
	case root == "steps" || root == "tasks":
		return s.callKeys(root, rest)
	default:
		return s.bodyKeys(prefix)
	}
}

// parameter returns a parameter's text, with its late tags filled.
func (s *scope) parameter(p *structs.Parameter) (string, error) {
	if p == nil {
		return "", lang.ErrUnknown
	}
	if !p.Late {
		return s.text(p.Value), nil
	}
	rendered, err := s.completeLate(p)
	return rendered.Text, err
}

// completeLate renders the tags that are left in a late parameter.
func (s *scope) completeLate(p *structs.Parameter) (lang.Rendered, error) {
	const maxExpansions = 1000
	s.expansions++
	if s.expansions > maxExpansions {
		return lang.Rendered{}, errSelfReference
	}
	if s.dryRun != nil {
		source := lang.Rendered{Text: s.text(p.Value), Late: true}.AsWritten()
		return lang.Rendered{Text: s.dryRun.render(s, source)}, nil
	}
	s.reads.addParameters(*p)
	rendered, err := s.Lang.Complete(s.text(p.Value), s)
	if errors.Is(err, errSelfReference) {
		err = errSelfReference // Drop the thousand tags that have wrapped it.
	}
	return rendered, err
}

// deferred renders text that is written elsewhere in the spec, such as another template's default, as if it were a late parameter.
func (s *scope) deferred(text string) (string, error) {
	source := lang.Defer(text)
	return s.parameter(&structs.Parameter{Value: structs.Value{Text: source.Text}, Late: source.Late})
}

var errSelfReference = errors.New("parameters refer to each other without end")

// renderLate replaces the tags of a text, except those that are left for a later scope.
func (s *scope) renderLate(text string) (lang.Rendered, error) {
	if err := s.produce(0); err != nil {
		return lang.Rendered{}, err
	}
	s.expansions = 0
	if s.dryRun != nil {
		return lang.Rendered{Text: s.dryRun.render(s, text)}, nil
	}
	s.reads.addText(text)
	s.noteLiterals(text)
	return s.Lang.Render(text, s)
}

// render is renderLate for a text that no later scope will see, so its late tags stay as they are written.
func (s *scope) render(text string) (string, error) {
	rendered, err := s.renderLate(text)
	return rendered.AsWritten(), err
}
