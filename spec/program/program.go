// Package program compiles a valid workflow spec for running. It merges defaults, numbers the calls and resolves dependencies,
// so that any one lookup costs the same however large the spec is. Start at Link, which compiles a submitted spec, and at Load,
// which compiles a stored one.
package program

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// Program is a compiled spec. It never changes, so it may be shared.
//
// Stored steps refer to templates by key and to calls and hooks by position, so the way that these are
// assigned is part of the stored format.
type Program struct {
	Spec *spec.WorkflowSpec
	// Entry calls the entrypoint. It carries the workflow's hooks.
	Entry *Call
	// Watched is the union of what all hooks watch.
	Watched Subjects
	// HasDaemons is set if any template is one.
	HasDaemons bool
	templates  map[string]*Template
	borrowed   map[string]*spec.Template // the templates of other objects, by key and without defaults
}

// Template is a template with the workflow's defaults merged in.
type Template struct {
	*spec.Template
	// Key is the name, or for an inline or borrowed template a path that no name can equal.
	Key string
	// Groups are the calls of a steps template.
	Groups [][]*Call
	// Tasks are the calls of a DAG, dependencies first. Under a parallelism limit they start in this order.
	Tasks []*Call
	calls map[string]*Call
}

// Call is a step, a DAG task, a hook or the entrypoint.
type Call struct {
	*spec.Call
	// Group and Position are its indexes in its template's Groups, or Position alone in Tasks.
	Group    int
	Position int
	// InlineKey is the key of its inline template, if it has one.
	InlineKey string
	// Hooks are sorted by name, with the exit hook last.
	Hooks []*Hook
	// WantsResult is set if anything may read the call's outputs.result.
	WantsResult bool

	// Depends is nil unless the task has a depends expression. Dependencies and Dependents are positions, ascending.
	Depends      *lang.Depends
	Dependencies []int
	Dependents   []int
	// Tested holds the results of this task that some depends expression asks for by name.
	Tested map[lang.Result]bool
}

// Load compiles a stored spec, plain or linked.
func Load(specJSON []byte) (*Program, error) {
	var s linkedSpec
	if err := json.Unmarshal(specJSON, &s); err != nil {
		return nil, fmt.Errorf("reading the stored spec: %w", err)
	}
	return compile(&s.WorkflowSpec, s.Borrowed)
}

// Compile arranges a spec that has passed validation. One that refers to others needs Link instead.
func Compile(s *spec.WorkflowSpec) (*Program, error) { return compile(s, nil) }

func compile(s *spec.WorkflowSpec, borrowed map[string]*spec.Template) (*Program, error) {
	p := &Program{
		Spec:      s,
		Entry:     &Call{Call: &spec.Call{Template: s.Entrypoint}},
		templates: map[string]*Template{},
		borrowed:  borrowed,
	}
	p.compileHooks(p.Entry, nil, s.AllHooks())
	for i := range s.Templates {
		if err := p.addTemplate(s.Templates[i].Name, &s.Templates[i]); err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(borrowed)) {
		if err := p.addTemplate(key, borrowed[key]); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Program) Template(key string) *Template { return p.templates[key] }

// Call returns the step or task with the name, or nil.
func (t *Template) Call(name string) *Call { return t.calls[name] }

// CallNames lists the names of the steps or tasks, sorted.
func (t *Template) CallNames() []string { return slices.Sorted(maps.Keys(t.calls)) }

// Setting returns one of Weir's annotations: the template's, or else the workflow's.
func (t *Template) Setting(key string, ofWorkflow map[string]string) string {
	return cmp.Or(t.Annotations[key], t.Metadata.Annotations[key], ofWorkflow[key])
}

// Strategy returns the fail-fast strategy of a steps or DAG template, given the workflow's annotations.
func (p *Program) Strategy(t *Template, annotations map[string]string) spec.FailFastStrategy {
	const key = spec.AnnotationFailFastStrategy
	var ofDAG spec.FailFastStrategy
	if t.DAG != nil {
		ofDAG = t.DAG.FailFastStrategy
	}
	return cmp.Or(ofDAG, t.FailFastStrategy, spec.FailFastStrategy(t.Setting(key, nil)),
		p.Spec.FailFastStrategy, spec.FailFastStrategy(annotations[key]), spec.FailFastWait)
}

// Required lists the outputs of a suspend template that a person must set, since they have no default and no input of their name.
func (t *Template) Required() (names []string) {
	for _, p := range t.Outputs.Parameters {
		isInput := spec.FindParameter(t.Inputs.Parameters, p.Name) != nil
		if from := p.ValueFrom; from != nil && from.Supplied != nil && from.Default == nil && !isInput {
			names = append(names, p.Name)
		}
	}
	return names
}

// addTemplate compiles a template and its inline templates.
func (p *Program) addTemplate(key string, source *spec.Template) error {
	t := &Template{Template: p.Spec.Effective(source), Key: key, calls: map[string]*Call{}}
	p.templates[key] = t
	p.HasDaemons = p.HasDaemons || t.IsDaemon()
	for g, group := range t.Steps {
		t.Groups = append(t.Groups, make([]*Call, len(group)))
		for i := range group {
			t.Groups[g][i] = &Call{Call: &group[i], Group: g, Position: i}
			t.calls[group[i].Name] = t.Groups[g][i]
		}
	}
	if t.DAG != nil {
		if err := t.compileDAG(); err != nil {
			return fmt.Errorf("template %s: %w", key, err)
		}
	}
	for name, call := range t.calls {
		p.compileHooks(call, t, call.AllHooks())
		if call.Inline != nil {
			call.InlineKey = string(inlineMark) + key + "." + name
			if err := p.addTemplate(call.InlineKey, call.Inline); err != nil {
				return err
			}
		}
	}
	t.markResults(p.Spec)
	return nil
}
