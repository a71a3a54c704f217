package generate

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// Stored is the name of each namespace's one WorkflowTemplate, and of the ClusterWorkflowTemplate. storedEntrypoint is their entrypoint.
const (
	Stored           = "stored"
	storedEntrypoint = "lent"
)

// Template returns a new spec for a stored template. Its inner templates have the same names as those of
// the workflows that call it, so a scheduler that confuses the two is caught.
func Template(d random.Source, mix Mix) *spec.WorkflowSpec {
	mix.References, mix.WideLoops = 0, 0
	s := &workflow(d, mix, random.Pick(d, 1, 2, 3)).Spec
	entry := slices.IndexFunc(s.Templates, func(t spec.Template) bool { return t.Name == s.Entrypoint })
	s.Templates[entry].Name, s.Entrypoint = storedEntrypoint, storedEntrypoint
	return s
}

// templateRef returns a reference to a stored template, or nil if the caller should use a template of its own.
func (b *builder) templateRef() *spec.TemplateRef {
	if !b.Chance(b.References) {
		return nil
	}
	return &spec.TemplateRef{Name: Stored, Template: storedEntrypoint, ClusterScope: b.Chance(30)}
}

// Interval is the meaning of a schedule: it is due every Period, counted from the CronWorkflow's creation or else from the epoch.
type Interval struct {
	Period       time.Duration
	FromCreation bool
}

// Intervals has the meaning of every generated schedule, so that the oracle needs no cron parser.
var Intervals = map[string]Interval{
	"@every 3s": {3 * time.Second, true}, "@every 7s": {7 * time.Second, true}, "@every 100s": {100 * time.Second, true},
	"* * * * *": {time.Minute, false}, "*/5 * * * *": {5 * time.Minute, false},
}

// Cron returns a new spec for a CronWorkflow. If there is an earlier spec, it usually keeps that one's schedules.
func Cron(d random.Source, mix Mix, earlier *spec.CronWorkflowSpec) *spec.CronWorkflowSpec {
	mix.WideLoops = 0
	s := &spec.CronWorkflowSpec{
		ConcurrencyPolicy:          random.Pick(d, "", spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyForbid, spec.ConcurrencyReplace, spec.ConcurrencyReplace),
		StartingDeadlineSeconds:    random.Pick(d, nil, nil, new(int64(0)), new(int64(45)), new(int64(600))),
		SuccessfulJobsHistoryLimit: random.Pick(d, nil, new(int32(0)), new(int32(1))),
		FailedJobsHistoryLimit:     random.Pick(d, nil, new(int32(0)), new(int32(2))),
		Suspend:                    random.Pick(d, nil, nil, nil, nil, nil, nil, new(false), new(false), new(true)),
		WorkflowSpec:               workflow(d, mix, random.Pick(d, 1, 1, 2, 3)).Spec,
	}
	if earlier != nil && d.Chance(60) {
		s.Schedules = earlier.Schedules
		return s
	}
	for range random.Pick(d, 1, 1, 2) {
		s.Schedules = appendNew(s.Schedules, random.Pick(d, "@every 3s", "@every 3s", "@every 7s", "@every 100s", "* * * * *", "*/5 * * * *"))
	}
	return s
}
