package generate

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// CallNames are the names of a template's steps or tasks.
var CallNames = []string{"a", "b", "c", "d"}

// group makes t a steps or DAG template whose calls share size among them.
func (b *builder) group(t *spec.Template, size int) {
	shares := make([]int, min(size, b.Between(2, len(CallNames))))
	for i := range size {
		if i >= len(shares) {
			i = b.IntN(len(shares))
		}
		shares[i]++
	}
	scope := "steps"
	if b.Roll(50) {
		b.steps(t, shares)
	} else {
		scope = "tasks"
		b.dag(t, shares)
	}
	b.useDaemons(t, scope)
	b.output(t, spec.ValueFrom{Parameter: outputTag(scope, CallNames[len(shares)-1])})

	if b.Roll(b.Parallelism) {
		t.Parallelism = new(int64(b.Between(1, 2)))
	}
	if b.Roll(b.FailFast) {
		if t.DAG != nil && b.Roll(50) {
			t.DAG.FailFast = new(true)
		} else {
			t.FailFast = new(true)
		}
	}
	if b.Roll(b.Strategies) {
		switch strategy := b.strategy(); {
		case b.Roll(30):
			annotate(&t.Annotations, spec.AnnotationFailFastStrategy, string(strategy))
		case t.DAG != nil && b.Roll(50):
			t.DAG.FailFastStrategy = strategy
		default:
			t.FailFastStrategy = strategy
		}
	}
}

func (b *builder) steps(t *spec.Template, shares []int) {
	var earlier []string
	for i, size := range shares {
		if i == 0 || b.Roll(40) {
			t.Steps, earlier = append(t.Steps, nil), CallNames[:i]
		}
		last := &t.Steps[len(t.Steps)-1]
		*last = append(*last, b.call("steps", CallNames[i], size, earlier))
	}
}

func (b *builder) dag(t *spec.Template, shares []int) {
	t.DAG = &spec.DAG{}
	// Argo refuses continueOn in a DAG that uses depends.
	expressions := b.Roll(60)
	for i, size := range shares {
		var earlier []string
		for _, name := range CallNames[:i] {
			if b.Roll(35) {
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

func (b *builder) depends(names []string) string {
	terms := make([]string, len(names))
	for i, name := range names {
		terms[i] = name
		if b.Roll(2 * b.Excuses) {
			terms[i] = random.Pick(b.Dice, name+".Failed", "("+name+".Succeeded || "+name+".Failed)", "!"+name+".Succeeded", name+".Omitted")
		}
	}
	return strings.Join(terms, random.Pick(b.Dice, " && ", " && ", " || "))
}

// call makes a step or a task, which may read the outputs of the earlier ones.
func (b *builder) call(scope, name string, size int, earlier []string) spec.Call {
	c := spec.Call{Name: name}
	value := ParameterTag
	if len(earlier) > 0 && b.Roll(b.Values) {
		value = outputTag(scope, random.Pick(b.Dice, earlier...))
	}
	if b.Roll(b.Loops) {
		switch {
		case size == 1 && b.Roll(b.Wide):
			c.WithSequence, b.Wide = &spec.Sequence{Count: b.number(30, 50)}, 0
		case value != ParameterTag:
			c.WithParam = value
		case b.Roll(25): // a rerun may make it longer or shorter
			c.WithSequence = &spec.Sequence{End: ParameterTag}
		case b.Roll(50):
			c.WithSequence = &spec.Sequence{Count: b.number(0, 3)}
		default:
			c.WithItems = []spec.Item{spec.Item(`"x"`), spec.Item(`"y"`)}
		}
		value, size = "{{item}}", (size+1)/2
	}
	c.TemplateRef = b.reference()
	if c.TemplateRef == nil {
		c.Template = b.template(size)
	}
	if b.Values > 0 {
		c.Arguments.Parameters = []spec.Parameter{{Name: Input, Value: new(spec.Text(value))}}
	}
	if len(earlier) > 0 && b.Roll(b.Artifacts) {
		from := "{{" + scope + "." + random.Pick(b.Dice, earlier...) + ".outputs.artifacts." + Output + "}}"
		c.Arguments.Artifacts = []spec.Artifact{{Name: Input, From: from, Optional: b.Roll(80)}}
	}
	if b.Roll(b.Conditions) {
		c.When = ParameterTag + " == 1"
	}
	if b.Roll(b.Excuses) {
		c.ContinueOn = &spec.ContinueOn{Failed: true, Error: b.Roll(50)}
	}
	var others []string
	if scope == "steps" { // the first step is in this one's group, or in an earlier one
		others = append(others, "steps."+CallNames[0]+`.status == "Failed"`)
	}
	c.Hooks = b.hooks(scope+"."+name+".status", others...)
	return c
}

func outputTag(scope, call string) string {
	return "{{" + scope + "." + call + ".outputs.parameters." + Output + "}}"
}

// useDaemons gives the calls that would read a daemon's output its address instead.
func (b *builder) useDaemons(t *spec.Template, scope string) {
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
