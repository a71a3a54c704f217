package generate

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// CallNames are the names of a template's steps or tasks.
var CallNames = []string{"a", "b", "c", "d"}

// makeGroup makes t a steps or DAG template whose calls run about size tasks in all.
func (b *builder) makeGroup(t *spec.Template, size int) {
	// Each call gets a share of one task, and the remaining tasks go to random calls.
	shares := make([]int, min(size, b.Between(2, len(CallNames))))
	for i := range size {
		if i >= len(shares) {
			i = b.IntN(len(shares))
		}
		shares[i]++
	}
	scope := "steps"
	if b.Chance(50) {
		b.addSteps(t, shares)
	} else {
		scope = "tasks"
		b.addDAG(t, shares)
	}
	b.passDaemonAddresses(t, scope)
	b.addOutput(t, spec.ValueFrom{Parameter: outputTag(scope, CallNames[len(shares)-1])})

	if b.Chance(b.Parallelism) {
		t.Parallelism = new(int64(b.Between(1, 2)))
	}
	if b.Chance(b.FailFast) {
		if t.DAG != nil && b.Chance(50) {
			t.DAG.FailFast = new(true)
		} else {
			t.FailFast = new(true)
		}
	}
	if b.Chance(b.Strategies) {
		switch strategy := b.failFastStrategy(); {
		case b.Chance(30):
			annotate(&t.Annotations, spec.AnnotationFailFastStrategy, string(strategy))
		case t.DAG != nil && b.Chance(50):
			t.DAG.FailFastStrategy = strategy
		default:
			t.FailFastStrategy = strategy
		}
	}
}

// addSteps adds a step for each share, in one or more step groups.
func (b *builder) addSteps(t *spec.Template, shares []int) {
	var earlier []string
	for i, size := range shares {
		if i == 0 || b.Chance(40) {
			t.Steps, earlier = append(t.Steps, nil), CallNames[:i]
		}
		last := &t.Steps[len(t.Steps)-1]
		*last = append(*last, b.call("steps", CallNames[i], size, earlier))
	}
}

// addDAG adds a task for each share, which depends on some of the tasks before it.
func (b *builder) addDAG(t *spec.Template, shares []int) {
	t.DAG = &spec.DAG{}
	// Argo refuses continueOn in a DAG that uses depends.
	expressions := b.Chance(60)
	for i, size := range shares {
		var earlier []string
		for _, name := range CallNames[:i] {
			if b.Chance(35) {
				earlier = append(earlier, name)
			}
		}
		task := spec.DAGTask{Call: b.call("tasks", CallNames[i], size, earlier)}
		if expressions {
			task.Depends, task.ContinueOn = b.depends(earlier), nil
		} else {
			task.Dependencies = earlier
		}
		t.DAG.Tasks = append(t.DAG.Tasks, task)
	}
}

// depends returns a `depends` expression over the named tasks.
func (b *builder) depends(names []string) string {
	terms := make([]string, len(names))
	for i, name := range names {
		terms[i] = name
		if b.Chance(2 * b.ContinueOn) {
			terms[i] = random.Pick(b.Source, name+".Failed", "("+name+".Succeeded || "+name+".Failed)", "!"+name+".Succeeded", name+".Omitted")
		}
	}
	return strings.Join(terms, random.Pick(b.Source, " && ", " && ", " || "))
}

// call returns a step or a DAG task, which may read the outputs of the earlier ones. scope is "steps" or "tasks".
func (b *builder) call(scope, name string, size int, earlier []string) spec.Call {
	c := spec.Call{Name: name}
	value := ParameterTag
	if len(earlier) > 0 && b.Chance(b.Values) {
		value = outputTag(scope, random.Pick(b.Source, earlier...))
	}
	if b.Chance(b.Loops) {
		switch {
		case size == 1 && b.Chance(b.WideLoops):
			c.WithSequence, b.WideLoops = &spec.Sequence{Count: b.number(30, 50)}, 0
		case value != ParameterTag:
			c.WithParam = value
		case b.Chance(25): // A retry that changes the parameter changes this loop's length.
			c.WithSequence = &spec.Sequence{End: ParameterTag}
		case b.Chance(50):
			c.WithSequence = &spec.Sequence{Count: b.number(0, 3)}
		default:
			c.WithItems = []spec.Item{spec.Item(`"x"`), spec.Item(`"y"`)}
		}
		value, size = "{{item}}", (size+1)/2
	}
	c.TemplateRef = b.templateRef()
	if c.TemplateRef == nil {
		c.Template = b.template(size)
	}
	if b.Values > 0 {
		c.Arguments.Parameters = []spec.Parameter{{Name: Input, Value: new(spec.Text(value))}}
	}
	if len(earlier) > 0 && b.Chance(b.Artifacts) {
		from := "{{" + scope + "." + random.Pick(b.Source, earlier...) + ".outputs.artifacts." + Output + "}}"
		c.Arguments.Artifacts = []spec.Artifact{{Name: Input, From: from, Optional: b.Chance(80)}}
	}
	if b.Chance(b.Conditions) {
		c.When = ParameterTag + " == 1"
	}
	if b.Chance(b.ContinueOn) {
		c.ContinueOn = &spec.ContinueOn{Failed: true, Error: b.Chance(50)}
	}
	var others []string
	if scope == "steps" { // A hook may read the first step, which is never in a later group.
		others = append(others, "steps."+CallNames[0]+`.status == "Failed"`)
	}
	c.Hooks = b.hooks(scope+"."+name+".status", others...)
	return c
}

func outputTag(scope, call string) string {
	return "{{" + scope + "." + call + ".outputs.parameters." + Output + "}}"
}

// passDaemonAddresses rewrites the calls that would read a daemon's output to read its address instead.
func (b *builder) passDaemonAddresses(t *spec.Template, scope string) {
	for daemon := range t.Calls {
		i := slices.IndexFunc(b.templates, func(other spec.Template) bool { return other.Name == daemon.Template })
		if i < 0 || b.templates[i].Daemon == nil || daemon.Looped() {
			continue
		}
		for call := range t.Calls {
			if p := spec.FindParameter(call.Arguments.Parameters, Input); p != nil && string(*p.Value) == outputTag(scope, daemon.Name) {
				*p.Value = spec.Text("{{" + scope + "." + daemon.Name + ".ip}}")
			}
		}
	}
}
