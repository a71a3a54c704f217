package validate

import (
	"strings"
	"time"
	_ "time/tzdata" // so that zones are known on a machine that has no zone files

	"github.com/robfig/cron/v3"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// CronWorkflow checks a CronWorkflow.
func CronWorkflow(c *spec.CronWorkflow, at place, library *Library) {
	metadata(&c.Metadata, at.Field("metadata"), maxCronName, true)
	s, at := &c.Spec, at.Field("spec")
	if len(s.AllSchedules()) == 0 {
		at.Field("schedules").Errorf("a CronWorkflow needs at least one entry in schedules")
	}
	for i, text := range s.Schedules {
		schedule(text, at.Field("schedules").Index(i))
	}
	if s.Schedule != "" {
		schedule(s.Schedule, at.Field("schedule"))
	}
	if _, err := time.LoadLocation(s.Timezone); err != nil {
		at.Field("timezone").Errorf("unknown timezone %q: use an IANA name, such as Europe/Paris", s.Timezone)
	}
	oneOf(at.Field("concurrencyPolicy"), "concurrencyPolicy", s.ConcurrencyPolicy,
		spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyReplace)
	atLeast(at, "startingDeadlineSeconds", s.StartingDeadlineSeconds, 0)
	atLeast(at, "successfulJobsHistoryLimit", s.SuccessfulJobsHistoryLimit, 0)
	atLeast(at, "failedJobsHistoryLimit", s.FailedJobsHistoryLimit, 0)
	when(s.When, at.Field("when"))
	if stop := s.StopStrategy; stop != nil {
		require(at.Field("stopStrategy"), "stopStrategy", "expression", stop.Expression)
		if _, err := lang.ExpressionReferences(stop.Expression); stop.Expression != "" {
			at.Field("stopStrategy").Field("expression").Check(err)
		}
	}
	if !at.Field("workflowSpec").Exists() {
		at.Field("workflowSpec").Errorf("a CronWorkflow needs workflowSpec")
		return
	}
	checkSpec(newSource(&s.WorkflowSpec, at.Field("workflowSpec"), c.Metadata.Namespace), library, false)
}

func schedule(text string, at place) {
	// The parser panics on a zone that no schedule follows.
	if strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
		at.Errorf("invalid schedule %q: it names only a timezone", text)
	} else if _, err := cron.ParseStandard(text); err != nil {
		at.Errorf("invalid schedule %q: %v", text, err)
	}
}
