// Package generate makes random, valid specs for the simulator. They are small, and compete for a few
// locks and nodes. Start with Mix, which says what a seed uses, and then Workflow.
package generate

import (
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// Parameter is the name of every workflow's one argument. Its value is "0" or "1".
const Parameter = "p"

// ParameterTag is the tag by which a spec reads Parameter.
const ParameterTag = "{{workflow.parameters." + Parameter + "}}"

// Mix says how often the workflows of one seed use each feature. Values and Artifacts pass outputs from step to step. Demands
// asks for cores, GPUs and tolerations. Kinds makes daemons, HTTP requests, container sets and memoized templates. References
// calls stored templates. Needs makes tasks that only some nodes have the ability to run.
type Mix struct {
	Loops, Retries, Hooks, ContinueOn, Conditions, Values, Deadlines, Suspends random.Percent
	Locks, Parallelism, FailFast, Strategies, TTLs, Selectors, Failures        random.Percent
	Demands, Leases, Kinds, Artifacts, Claims, References, Needs               random.Percent
	// WideLoops is how often a loop has so many items that it takes several small plans.
	WideLoops random.Percent
	// Crons is how many CronWorkflows there are.
	Crons int
}

// NewMix draws a mix that leaves out about half of the features.
func NewMix(d random.Source) Mix {
	m := Mix{
		Loops: d.ZeroOr(35), Retries: d.ZeroOr(40), Hooks: d.ZeroOr(25), ContinueOn: d.ZeroOr(25), Conditions: d.ZeroOr(20),
		Values: d.ZeroOr(50), Deadlines: d.ZeroOr(25), Suspends: d.ZeroOr(20), Locks: random.Pick[random.Percent](d, 0, 30, 60),
		Parallelism: d.ZeroOr(45), FailFast: d.ZeroOr(40), Strategies: d.ZeroOr(45), TTLs: d.ZeroOr(50), Selectors: d.ZeroOr(15),
		Failures: random.Pick[random.Percent](d, 10, 40, 70), Demands: d.ZeroOr(80), Leases: d.ZeroOr(40),
		Kinds: d.ZeroOr(50), Artifacts: d.ZeroOr(50), Claims: random.Pick[random.Percent](d, 0, 0, 60), References: random.Pick[random.Percent](d, 0, 0, 25),
		Needs: random.Pick[random.Percent](d, 0, 0, 0, 30), Crons: random.Pick(d, 0, 0, 0, 0, 0, 0, 1, 2),
	}
	if d.Chance(15) {
		// This mix starts many tasks at once, so that only the nodes' capacity limits them.
		m.Loops, m.Demands, m.Locks, m.Parallelism, m.Suspends, m.Deadlines, m.FailFast = 70, 100, 0, 0, 0, 0, 0
	}
	if d.Chance(10) {
		// This mix has many daemons, and passes their addresses on.
		m.Kinds, m.Values, m.Loops, m.Failures, m.Conditions, m.Suspends, m.References = 100, 100, 10, 10, 0, 0, 0
	}
	if d.Chance(2) {
		m.Loops, m.WideLoops, m.Crons = 60, 100, 0
	}
	return m
}

// builder makes one workflow.
type builder struct {
	random.Source
	Mix
	templates []spec.Template
	// hookTemplate names the template that most hooks share. It is empty until a hook needs it.
	hookTemplate string
}

// Workflow returns a workflow without a name or a namespace.
func Workflow(d random.Source, mix Mix) *spec.Workflow {
	return workflow(d, mix, random.Pick(d, 1, 2, 2, 3, 3, 4, 5, 7))
}

// workflow returns a workflow that runs about size tasks.
func workflow(d random.Source, mix Mix, size int) *spec.Workflow {
	b := &builder{Source: d, Mix: mix}
	w := &spec.Workflow{APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow}
	s := &w.Spec
	s.SetParameter(Parameter, random.Pick(d, "0", "1"))
	if ref := b.templateRef(); ref != nil {
		s.WorkflowTemplateRef = &spec.WorkflowTemplateRef{Name: ref.Name, ClusterScope: ref.ClusterScope}
		return w
	}
	b.declareClaims(s)
	s.Entrypoint = b.template(size)
	s.Hooks = b.hooks(`workflow.status`)
	locked := b.Chance(b.Locks / 2)
	if locked {
		s.Synchronization = b.synchronization()
	}
	if locked || b.Chance(20) {
		s.Priority = new(int32(b.Between(-1, 2)))
	}
	if b.Chance(b.Parallelism) {
		s.Parallelism = new(int64(b.Between(1, 3)))
	}
	if b.Chance(b.Deadlines) {
		s.ActiveDeadlineSeconds = new(int64(b.Between(2, 30)))
	}
	if b.Chance(b.Suspends / 2) {
		s.Suspend = new(true)
	}
	if b.Chance(b.Strategies / 2) {
		if strategy := b.failFastStrategy(); b.Chance(50) {
			s.FailFastStrategy = strategy
		} else {
			annotate(&w.Metadata.Annotations, spec.AnnotationFailFastStrategy, string(strategy))
		}
	}
	if b.Chance(b.TTLs) {
		seconds := new(int32(b.Between(0, 6)))
		s.TTLStrategy = random.Pick(d, &spec.TTLStrategy{SecondsAfterCompletion: seconds},
			&spec.TTLStrategy{SecondsAfterSuccess: seconds}, &spec.TTLStrategy{SecondsAfterFailure: seconds})
	}
	s.Templates = b.templates
	return w
}

func (b *builder) failFastStrategy() spec.FailFastStrategy {
	return random.Pick(b.Source, spec.FailFastWait, spec.FailFastStop, spec.FailFastStop, spec.FailFastTerminate)
}

// hooks returns the hooks of a call or a workflow, or nil. status is the variable that holds the
// owner's phase, and others are expressions about other steps that a hook may use.
func (b *builder) hooks(status string, others ...string) map[string]spec.Hook {
	if !b.Chance(b.Hooks) {
		return nil
	}
	if b.hookTemplate == "" {
		// The hook's own template gets no hooks, which ends the recursion.
		often := b.Hooks
		b.Hooks = 0
		b.hookTemplate = b.template(random.Pick(b.Source, 1, 1, 1, 2))
		b.Hooks = often
	}
	hooks := map[string]spec.Hook{}
	if b.Chance(70) {
		hooks[spec.ExitHook] = spec.Hook{Template: b.hookTemplate}
		if ref := b.templateRef(); ref != nil {
			hooks[spec.ExitHook] = spec.Hook{TemplateRef: ref}
		}
	}
	if len(hooks) == 0 || b.Chance(20) {
		hooks["watch"] = spec.Hook{Template: b.hookTemplate, Expression: status + " == " + random.Pick(b.Source, `"Running"`, `"Failed"`, `"Succeeded"`)}
	}
	if b.Chance(20) {
		others = append(others, `workflow.failures contains "Failed"`, `asFloat(workflow.duration) > 5`)
		hooks["others"] = spec.Hook{Template: b.hookTemplate, Expression: random.Pick(b.Source, others...)}
	}
	return hooks
}

func annotate(annotations *map[string]string, key, value string) {
	if *annotations == nil {
		*annotations = map[string]string{}
	}
	(*annotations)[key] = value
}
