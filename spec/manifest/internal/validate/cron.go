package validate

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// CronWorkflow checks a CronWorkflow.
func CronWorkflow(c *spec.CronWorkflow, at place, library *Library) {
	metadata(&c.Metadata, at.Field("metadata"), maxCronName, false)
	s, at := &c.Spec, at.Field("spec")
	if len(s.AllSchedules()) == 0 {
		at.Field("schedules").Errorf("a CronWorkflow needs at least one entry in schedules")
	}
	for i, text := range s.Schedules {
		at.Field("schedules").Index(i).Check(spec.ValidSchedule(text))
	}
	if s.Schedule != "" {
		at.Field("schedule").Check(spec.ValidSchedule(s.Schedule))
	}
	_, err := s.Location()
	at.Field("timezone").Check(err)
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
	if m := s.WorkflowMetadata; m != nil {
		labels(m.Labels, at.Field("workflowMetadata").Field("labels"))
		weirAnnotations(m.Annotations, at.Field("workflowMetadata").Field("annotations"))
	}
	if !at.Field("workflowSpec").Exists() {
		at.Field("workflowSpec").Errorf("a CronWorkflow needs workflowSpec")
		return
	}
	checkSpec(newSource(&s.WorkflowSpec, at.Field("workflowSpec"), c.Metadata.Namespace), library, false)
}
