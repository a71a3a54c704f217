package generate

import (
	"time"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec"
)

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
func Cron(d dice.Dice, mix Mix, earlier *spec.CronWorkflowSpec) *spec.CronWorkflowSpec {
	mix.Wide = 0
	s := &spec.CronWorkflowSpec{
		ConcurrencyPolicy:          dice.Pick(d, "", spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyForbid, spec.ConcurrencyReplace, spec.ConcurrencyReplace),
		StartingDeadlineSeconds:    dice.Pick(d, nil, nil, new(int64(0)), new(int64(45)), new(int64(600))),
		SuccessfulJobsHistoryLimit: dice.Pick(d, nil, new(int32(0)), new(int32(1))),
		FailedJobsHistoryLimit:     dice.Pick(d, nil, new(int32(0)), new(int32(2))),
		Suspend:                    dice.Pick(d, nil, nil, nil, nil, nil, nil, new(false), new(false), new(true)),
		WorkflowSpec:               workflow(d, mix, dice.Pick(d, 1, 1, 2, 3)).Spec,
	}
	if earlier != nil && d.Roll(60) {
		s.Schedules = earlier.Schedules
		return s
	}
	for range dice.Pick(d, 1, 1, 2) {
		s.Schedules = appendNew(s.Schedules, dice.Pick(d, "@every 3s", "@every 3s", "@every 7s", "@every 100s", "* * * * *", "*/5 * * * *"))
	}
	return s
}
