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
type scope struct {
	*Context
	// body is the step in whose template the text stands. It is nil for the spec's own text.
	body *structs.Step
	// item is the loop item whose call is being rendered.
	item *structs.Step
	// owner is the step whose hook is being rendered. Its call's name stands for it, and not for its whole loop.
	owner *structs.Step
	// ended is the attempt that a retry expression judges.
	ended *structs.Step
	// starting is set while the workflow's parameters are read, before any step exists.
	starting bool
	// noCalls hides steps.* and tasks.*.
	noCalls bool
	// beforeItems is set for a looped call as a whole. Its item is then yet to come, and no outer loop's.
	beforeItems bool
	// seesCallers is set for the workflow's volumes, which may use the steps and tasks of any template around the body.
	seesCallers bool

	expansions int
	// made counts the bytes of the fields and parameters that it has given.
	made int
	// reads gives the next parameter that it makes its basis. earlierReads is what it was when the present expression began.
	reads, earlierReads reading
}

// produce counts a value that will be stored. Each is bounded, but a few lines can ask for thousands, all in one plan.
func (s *scope) produce(bytes int) error {
	s.made += bytes
	return limits.ExpressionBytes.Check("the text rendered for one step", s.made)
}

// bodyScope is for the text of a step's own template.
func (c *Context) bodyScope(s *structs.Step) *scope { return &scope{Context: c, body: s} }

// callScope is for the text of the call that a step comes from.
func (c *Context) callScope(s *structs.Step) *scope {
	sc := &scope{Context: c}
	if s.Boundary != 0 {
		sc.body = c.step(s.Boundary)
	}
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
	if s.beforeItems && isItem(name) {
		return "", lang.ErrLater
	}
	value, err := s.own(name)
	s.charge(len(value))
	if !errors.Is(err, lang.ErrUnknown) {
		s.note(name, value)
		return value, err
	}
	if caller := s.caller(); caller != nil {
		caller.reads = s.reads
		value, err = caller.Lookup(name)
		s.reads = caller.reads
		return value, err
	}
	// A bare {{ item }} in a task's own text is Ansible's.
	if name == "item" && s.body != nil && s.body.Kind == structs.KindPod {
		return "", lang.ErrLater
	}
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

func (s *scope) own(name string) (string, error) {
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
	if caller := s.caller(); caller != nil && len(names) == 0 && (!s.beforeItems || !isItem(prefix)) {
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

// parameter gives a parameter's text, filling the tags that were left for later.
func (s *scope) parameter(p *structs.Parameter) (string, error) {
	if p == nil {
		return "", lang.ErrUnknown
	}
	if !p.Late {
		return s.text(p.Value), nil
	}
	rendered, err := s.complete(p)
	return rendered.Text, err
}

func (s *scope) complete(p *structs.Parameter) (lang.Rendered, error) {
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
		err = errSelfReference // without the thousand tags that led to it
	}
	return rendered, err
}

// deferred gives text from the spec that stands outside this scope, such as another template's default.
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
	return s.Lang.Render(text, s)
}

func (s *scope) render(text string) (string, error) {
	rendered, err := s.renderLate(text)
	return rendered.AsWritten(), err
}
