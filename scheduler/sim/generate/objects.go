package generate

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// Stored names each namespace's one WorkflowTemplate, and the ClusterWorkflowTemplate. Lent is its entrypoint.
const (
	Stored = "stored"
	Lent   = "lent"
)

// Template returns an edition of a stored template. Its other templates have the same names as its borrowers' own.
func Template(d random.Dice, mix Mix) *spec.WorkflowSpec {
	mix.References, mix.Wide = 0, 0
	s := &workflow(d, mix, random.Pick(d, 1, 2, 3)).Spec
	entry := slices.IndexFunc(s.Templates, func(t spec.Template) bool { return t.Name == s.Entrypoint })
	s.Templates[entry].Name, s.Entrypoint = Lent, Lent
	return s
}

// reference now and then returns one, to be called instead of a template of the workflow's own.
func (b *builder) reference() *spec.TemplateRef {
	if !b.Roll(b.References) {
		return nil
	}
	return &spec.TemplateRef{Name: Stored, Template: Lent, ClusterScope: b.Roll(30)}
}

// Rhythm is what a schedule means: an instant each Period, counted from the CronWorkflow's creation or else by the clock.
type Rhythm struct {
	Period       time.Duration
	FromCreation bool
}

// Rhythms has every schedule that is generated.
var Rhythms = map[string]Rhythm{
	"@every 3s": {3 * time.Second, true}, "@every 7s": {7 * time.Second, true}, "@every 100s": {100 * time.Second, true},
	"* * * * *": {time.Minute, false}, "*/5 * * * *": {5 * time.Minute, false},
}

// Cron returns an edition of a CronWorkflow's spec. It keeps the schedules of an earlier one more often than not.
func Cron(d random.Dice, mix Mix, earlier *spec.CronWorkflowSpec) *spec.CronWorkflowSpec {
	mix.Wide = 0
	s := &spec.CronWorkflowSpec{
		ConcurrencyPolicy:          random.Pick(d, "", spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyForbid, spec.ConcurrencyReplace, spec.ConcurrencyReplace),
		StartingDeadlineSeconds:    random.Pick(d, nil, nil, new(int64(0)), new(int64(45)), new(int64(600))),
		SuccessfulJobsHistoryLimit: random.Pick(d, nil, new(int32(0)), new(int32(1))),
		FailedJobsHistoryLimit:     random.Pick(d, nil, new(int32(0)), new(int32(2))),
		Suspend:                    random.Pick(d, nil, nil, nil, nil, nil, nil, new(false), new(false), new(true)),
		WorkflowSpec:               workflow(d, mix, random.Pick(d, 1, 1, 2, 3)).Spec,
	}
	if earlier != nil && d.Roll(60) {
		s.Schedules = earlier.Schedules
		return s
	}
	for range random.Pick(d, 1, 1, 2) {
		s.Schedules = appendNew(s.Schedules, random.Pick(d, "@every 3s", "@every 3s", "@every 7s", "@every 100s", "* * * * *", "*/5 * * * *"))
	}
	return s
}
