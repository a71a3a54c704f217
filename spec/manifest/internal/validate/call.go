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

// call is a step of a steps template, or a task of a DAG.
type call struct {
	*spec.Call
	at     position
	callee *template // nil if unknown
	rank   int       // the index of a step's group, or of a task

	cachedVariables *variables // made on first use
}

// callSet is all the steps or tasks of one template.
type callSet struct {
	noun   string // "step" or "task"
	root   string // "steps" or "tasks", the start of the variables that describe them
	list   []*call
	byName map[string]*call
	names  nameSet
	// damaged is set when a call could not be read, so that any name might exist.
	damaged bool

	// The rest is for a DAG only.
	graph          graph
	ancestorChecks []ancestorCheck
	incomplete     bool // a dependency could not be added to the graph
}

func newCallSet(noun string) *callSet {
	return &callSet{noun: noun, root: noun + "s", byName: map[string]*call{}, names: newNameSet(noun, stepForm)}
}

// addCall adds a call to the scope's callSet, and finds the template that it runs.
func (s scope) addCall(c *spec.Call, at position, rank int) {
	declared := &call{Call: c, at: at, callee: s.findCallee(c.Template, c.TemplateRef, at), rank: rank}
	if c.Inline != nil {
		declared.callee = s.defaults.apply(c.Inline, at.Field("inline"))
	}
	all := s.calls
	all.names.add(c.Name, at)
	all.list = append(all.list, declared)
	all.damaged = all.damaged || c.Name == ""
	if all.byName[c.Name] == nil {
		all.byName[c.Name] = declared
	}
}

// findCallee returns the template that a call or a hook names, or nil if it is unknown.
func (w *workflow) findCallee(name string, ref *spec.TemplateRef, at position) *template {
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
	return w.defaults.apply(t.Template, t.at)
}

// checkSteps checks a steps template's body and returns the scope after its last group.
func (s scope) checkSteps(groups [][]spec.Call, at position) scope {
	s.calls = newCallSet("step")
	for i, group := range groups {
		s.calls.damaged = s.calls.damaged || len(group) == 0 && at.Index(i).Damaged()
		for j := range group {
			s.addCall(&group[j], at.Index(i).Index(j), i)
		}
	}
	for _, c := range s.calls.list {
		s.checkCall(c)
	}
	return s
}

func (s scope) checkCall(c *call) {
	at, what := c.at, "the "+s.calls.noun
	checkExactlyOne(at, what, "template", "templateRef", "inline")
	checkAtMostOne(at, what, "withItems", "withParam", "withSequence")
	checkSequence(c.WithSequence, at.Field("withSequence"))
	if c.WithParam != "" && !lang.HasTag(c.WithParam) {
		if err := json.Unmarshal([]byte(c.WithParam), new([]json.RawMessage)); err != nil {
			at.Field("withParam").Errorf("withParam must be a JSON list, or a tag that yields one")
		}
	}
	checkWhen(c.When, at.Field("when"))

	s.current = c
	s.inLoop = c.Looped() || at.Field("withItems").Damaged()
	s.checkCallTags(at)
	s.checkPassedArguments(c.callee, &c.Arguments, at)
	if c.Inline != nil {
		caller := s
		s.checkTemplate(c.callee, &caller)
	}
	s.inHook = true
	s.checkHooks(c.OnExit, c.Hooks, at)
}

// checkCallTags checks the tags in a call or a hook, except those in its inline template and its hooks.
func (s scope) checkCallTags(call position) {
	for key, at := range call.Members {
		switch key {
		case "inline", "hooks": // these have scopes of their own
		case "withParam", "withSequence", "withItems":
			loop := s.deferring()
			loop.inLoop = false
			loop.checkTags(at)
		case "arguments":
			s.deferring().checkTags(at)
		default:
			s.checkTags(at)
		}
	}
}

// checkPassedArguments checks the arguments of a call or a hook, and that they include all that the callee needs.
func (s scope) checkPassedArguments(callee *template, arguments *spec.Arguments, at position) {
	list := at.Field("arguments")
	checkArguments(arguments, list, false)
	for artifact := range list.Field("artifacts").Entries {
		s.checkExpression(artifact.Field("fromExpression"))
	}
	if !list.Damaged() {
		checkInputsSupplied(callee, arguments, "arguments", at)
	}
}

// checkInputsSupplied reports the inputs that callee needs and arguments lacks. field names the arguments in messages.
func checkInputsSupplied(callee *template, arguments *spec.Arguments, field string, at position) {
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

// checkWhen checks a condition. One without tags can be evaluated, which also shows whether it is true or false at all.
func checkWhen(condition string, at position) {
	if lang.HasTag(condition) {
		at.Check(lang.CheckWhen(condition))
		return
	}
	_, err := lang.When(condition)
	at.Check(err)
}

func checkSequence(s *spec.Sequence, at position) {
	if s == nil {
		return
	}
	checkExactlyOne(at, "withSequence", "count", "end")
	checkInteger(at, "count", s.Count, 0)
	checkInteger(at, "start", s.Start, math.MinInt64)
	checkInteger(at, "end", s.End, math.MinInt64)
	if s.Format != "" && !lang.HasTag(s.Format) && strings.Contains(fmt.Sprintf(s.Format, 0), "%!") {
		at.Field("format").Errorf("the format %q must hold one verb for a number, such as %%d or %%03d", s.Format)
	}
}
