package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// call is a step or a task.
type call struct {
	*spec.Call
	at     place
	callee *template // nil if unknown
	rank   int       // a step's group, or a task's index

	described *variables // made on first use
}

// calls are all the steps or tasks of one template.
type calls struct {
	what   string // "step" or "task"
	root   string // of the variables that describe them
	list   []*call
	byName map[string]*call
	names  names
	// damaged is set when a call could not be read, so that any name might exist.
	damaged bool

	// For a DAG: each task's dependencies, and the references that need an ancestor.
	graph    graph
	ancestry []ancestry
	broken   bool // a dependency is missing from the graph
}

func newCalls(what string) *calls {
	return &calls{what: what, root: what + "s", byName: map[string]*call{}, names: newNames(what, stepForm)}
}

// declare adds a call to its template's and finds what it runs.
func (s scope) declare(c *spec.Call, at place, rank int) {
	declared := &call{Call: c, at: at, callee: s.callee(c.Template, c.TemplateRef, at), rank: rank}
	if c.Inline != nil {
		declared.callee = s.defaults.template(c.Inline, at.Field("inline"))
	}
	all := s.calls
	all.names.add(c.Name, at)
	all.list = append(all.list, declared)
	all.damaged = all.damaged || c.Name == ""
	if all.byName[c.Name] == nil {
		all.byName[c.Name] = declared
	}
}

// callee finds the template that the call or hook at names, or returns nil.
func (w *workflow) callee(name string, ref *spec.TemplateRef, at place) *template {
	if ref == nil || name != "" {
		return w.local.find(name, at.Field("template"))
	}
	at = at.Field("templateRef")
	require(at, "templateRef", "name", ref.Name)
	require(at, "templateRef", "template", ref.Template)
	t := w.library.find(ref.Name, ref.ClusterScope, w.namespace, at).find(ref.Template, at.Field("template"))
	if t == nil {
		return nil
	}
	// A borrowed template gets the defaults of the workflow that runs it, and not those of its own object.
	return w.defaults.template(t.Template, t.at)
}

// steps checks a steps template's body and returns the scope after its last group.
func (s scope) steps(groups [][]spec.Call, at place) scope {
	s.calls = newCalls("step")
	for i, group := range groups {
		s.calls.damaged = s.calls.damaged || len(group) == 0 && at.Index(i).Damaged()
		for j := range group {
			s.declare(&group[j], at.Index(i).Index(j), i)
		}
	}
	for _, c := range s.calls.list {
		s.call(c)
	}
	return s
}

func (s scope) call(c *call) {
	at, what := c.at, "the "+s.calls.what
	exactlyOne(at, what, "template", "templateRef", "inline")
	atMostOne(at, what, "withItems", "withParam", "withSequence")
	sequence(c.WithSequence, at.Field("withSequence"))
	if c.WithParam != "" && !lang.HasTag(c.WithParam) {
		if err := json.Unmarshal([]byte(c.WithParam), new([]json.RawMessage)); err != nil {
			at.Field("withParam").Errorf("withParam must be a JSON list, or a tag that yields one")
		}
	}
	when(c.When, at.Field("when"))

	s.current = c
	s.inLoop = c.Looped() || at.Field("withItems").Damaged()
	s.tagsOfCall(at)
	s.passing(c.callee, &c.Arguments, at)
	if c.Inline != nil {
		caller := s
		s.check(c.callee, &caller)
	}
	s.inHook = true
	s.hooks(c.OnExit, c.Hooks, at)
}

// tagsOfCall checks the tags in a call or a hook, but for those in its inline template and its hooks.
func (s scope) tagsOfCall(call place) {
	for key, at := range call.Members {
		switch key {
		case "inline", "hooks": // these have scopes of their own
		case "withParam", "withSequence", "withItems":
			loop := s.deferring()
			loop.inLoop = false
			loop.tags(at)
		case "arguments":
			s.deferring().tags(at)
		default:
			s.tags(at)
		}
	}
}

// passing checks the arguments of the call or hook at.
func (s scope) passing(callee *template, arguments *spec.Arguments, at place) {
	list := at.Field("arguments")
	checkArguments(arguments, list, false)
	for artifact := range list.Field("artifacts").Entries {
		s.expression(artifact.Field("fromExpression"))
	}
	if !list.Damaged() {
		supplied(callee, arguments, "arguments", at)
	}
}

// supplied reports the inputs that callee needs and arguments lacks. field is where they would go.
func supplied(callee *template, arguments *spec.Arguments, field string, at place) {
	if callee == nil || callee.at.Field("inputs").Damaged() {
		return
	}
	inputs := callee.effective.Inputs
	unused := make(map[string]bool, len(arguments.Parameters))
	for _, p := range arguments.Parameters {
		unused[p.Name] = true
	}
	var missing []string
	for _, p := range inputs.Parameters {
		if !unused[p.Name] && p.Name != "" && !hasSource(p) && p.Default == nil {
			missing = append(missing, p.Name)
		}
	}
	for _, p := range inputs.Parameters {
		delete(unused, p.Name)
	}
	for _, name := range missing {
		if near := at.Nearest(name, maps.Keys(unused)); near != "" {
			at.Errorf("%s needs the parameter %q, but %s has %q", callee.title(), name, field, near)
		} else {
			at.Errorf("%s needs the parameter %q: add it to %s", callee.title(), name, field)
		}
	}

	for _, a := range inputs.Artifacts {
		given := slices.ContainsFunc(arguments.Artifacts, func(given spec.Artifact) bool { return given.Name == a.Name })
		if a.Name != "" && !a.Optional && !given && !a.Located() {
			at.Errorf("%s needs the artifact %q: add it to %s", callee.title(), a.Name, field)
		}
	}
}

// when checks a condition. One without tags can be evaluated, which also shows whether it is true or false at all.
func when(condition string, at place) {
	if lang.HasTag(condition) {
		at.Check(lang.CheckWhen(condition))
		return
	}
	_, err := lang.When(condition)
	at.Check(err)
}

func sequence(s *spec.Sequence, at place) {
	if s == nil {
		return
	}
	exactlyOne(at, "withSequence", "count", "end")
	integer(at, "count", s.Count, 0)
	integer(at, "start", s.Start, math.MinInt64)
	integer(at, "end", s.End, math.MinInt64)
	if s.Format != "" && !lang.HasTag(s.Format) && strings.Contains(fmt.Sprintf(s.Format, 0), "%!") {
		at.Field("format").Errorf("the format %q must hold one verb for a number, such as %%d or %%03d", s.Format)
	}
}
