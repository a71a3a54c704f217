// Package generate makes small, valid workflows that compete for a few locks.
package generate

import (
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// Parameter is every workflow's one argument. Its values are "0" and "1".
const Parameter = "p"

// ParameterTag stands for it in a spec.
const ParameterTag = "{{workflow.parameters." + Parameter + "}}"

// Mix is how often the workflows of one seed use each feature.
type Mix struct {
	Loops, Retries, Hooks, Excuses, Conditions, Values, Deadlines, Suspends random.Percent
	Locks, Parallelism, FailFast, Strategies, TTLs, Selectors, Failures     random.Percent
	Demands, Leases, Kinds, Artifacts, Claims, References, Needs            random.Percent
	// Wide is how often a loop has so many items that it outgrows a small plan several times over.
	Wide random.Percent
	// Crons is how many CronWorkflows there are.
	Crons int
}

// NewMix leaves out about half of the features.
func NewMix(d random.Dice) Mix {
	m := Mix{
		Loops: d.Maybe(35), Retries: d.Maybe(40), Hooks: d.Maybe(25), Excuses: d.Maybe(25), Conditions: d.Maybe(20),
		Values: d.Maybe(50), Deadlines: d.Maybe(25), Suspends: d.Maybe(20), Locks: random.Pick[random.Percent](d, 0, 30, 60),
		Parallelism: d.Maybe(45), FailFast: d.Maybe(40), Strategies: d.Maybe(45), TTLs: d.Maybe(50), Selectors: d.Maybe(15),
		Failures: random.Pick[random.Percent](d, 10, 40, 70), Demands: d.Maybe(80), Leases: d.Maybe(40),
		Kinds: d.Maybe(50), Artifacts: d.Maybe(50), Claims: random.Pick[random.Percent](d, 0, 0, 60), References: random.Pick[random.Percent](d, 0, 0, 25),
		Needs: random.Pick[random.Percent](d, 0, 0, 0, 30), Crons: random.Pick(d, 0, 0, 0, 0, 0, 0, 1, 2),
	}
	if d.Roll(15) {
		// Many tasks at once, which only the nodes hold back.
		m.Loops, m.Demands, m.Locks, m.Parallelism, m.Suspends, m.Deadlines, m.FailFast = 70, 100, 0, 0, 0, 0, 0
	}
	if d.Roll(2) {
		m.Loops, m.Wide, m.Crons = 60, 100, 0
	}
	return m
}

// builder makes one workflow.
type builder struct {
	random.Dice
	Mix
	templates []spec.Template
	// hook is the template that most hooks share, once there is one.
	hook string
}

// Workflow returns a workflow without a name or a namespace.
func Workflow(d random.Dice, mix Mix) *spec.Workflow {
	return workflow(d, mix, random.Pick(d, 1, 2, 2, 3, 3, 4, 5, 7))
}

func workflow(d random.Dice, mix Mix, size int) *spec.Workflow {
	b := &builder{Dice: d, Mix: mix}
	w := &spec.Workflow{APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow}
	s := &w.Spec
	s.SetParameter(Parameter, random.Pick(d, "0", "1"))
	if ref := b.reference(); ref != nil {
		s.WorkflowTemplateRef = &spec.WorkflowTemplateRef{Name: ref.Name, ClusterScope: ref.ClusterScope}
		return w
	}
	b.declareClaims(s)
	s.Entrypoint = b.template(size)
	s.Hooks = b.hooks(`workflow.status`)
	if b.Roll(b.Locks / 2) {
		s.Synchronization = b.synchronization()
		s.Priority = new(int32(b.Between(-1, 2)))
	} else if b.Roll(20) {
		s.Priority = new(int32(b.Between(-1, 2)))
	}
	if b.Roll(b.Parallelism) {
		s.Parallelism = new(int64(b.Between(1, 3)))
	}
	if b.Roll(b.Deadlines) {
		s.ActiveDeadlineSeconds = new(int64(b.Between(2, 30)))
	}
	if b.Roll(b.Suspends / 2) {
		s.Suspend = new(true)
	}
	if b.Roll(b.Strategies / 2) {
		if strategy := b.strategy(); b.Roll(50) {
			s.FailFastStrategy = strategy
		} else {
			annotate(&w.Metadata.Annotations, spec.AnnotationFailFastStrategy, string(strategy))
		}
	}
	if b.Roll(b.TTLs) {
		seconds := new(int32(b.Between(0, 6)))
		s.TTLStrategy = random.Pick(d, &spec.TTLStrategy{SecondsAfterCompletion: seconds},
			&spec.TTLStrategy{SecondsAfterSuccess: seconds}, &spec.TTLStrategy{SecondsAfterFailure: seconds})
	}
	s.Templates = b.templates
	return w
}

func (b *builder) strategy() spec.FailFastStrategy {
	return random.Pick(b.Dice, spec.FailFastWait, spec.FailFastStop, spec.FailFastStop, spec.FailFastTerminate)
}

// hooks returns the hooks of a call or a workflow, whose phase is the variable status. others are expressions about other steps.
func (b *builder) hooks(status string, others ...string) map[string]spec.Hook {
	if !b.Roll(b.Hooks) {
		return nil
	}
	if b.hook == "" {
		often := b.Hooks
		b.Hooks = 0
		b.hook = b.template(random.Pick(b.Dice, 1, 1, 1, 2))
		b.Hooks = often
	}
	hooks := map[string]spec.Hook{}
	if b.Roll(70) {
		hooks[spec.ExitHook] = spec.Hook{Template: b.hook}
		if ref := b.reference(); ref != nil {
			hooks[spec.ExitHook] = spec.Hook{TemplateRef: ref}
		}
	}
	if len(hooks) == 0 || b.Roll(20) {
		hooks["watch"] = spec.Hook{Template: b.hook, Expression: status + " == " + random.Pick(b.Dice, `"Running"`, `"Failed"`, `"Succeeded"`)}
	}
	if b.Roll(20) {
		others = append(others, `workflow.failures contains "Failed"`, `asFloat(workflow.duration) > 5`)
		hooks["others"] = spec.Hook{Template: b.hook, Expression: random.Pick(b.Dice, others...)}
	}
	return hooks
}

func annotate(annotations *map[string]string, key, value string) {
	if *annotations == nil {
		*annotations = map[string]string{}
	}
	(*annotations)[key] = value
}
