package spec

// CronWorkflow submits a workflow on a schedule.
type CronWorkflow struct {
	APIVersion string           `json:"apiVersion,omitempty"`
	Kind       string           `json:"kind,omitempty"`
	Metadata   ObjectMeta       `json:"metadata,omitzero"`
	Spec       CronWorkflowSpec `json:"spec,omitzero"`
}

// CronWorkflowSpec says what is submitted, and when.
type CronWorkflowSpec struct {
	Schedules                  []string          `json:"schedules,omitempty"`
	Schedule                   string            `json:"schedule,omitempty"` // v3 only
	Timezone                   string            `json:"timezone,omitempty"`
	When                       string            `json:"when,omitempty"`
	Suspend                    *bool             `json:"suspend,omitempty"`
	ConcurrencyPolicy          ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	StartingDeadlineSeconds    *int64            `json:"startingDeadlineSeconds,omitempty"`
	SuccessfulJobsHistoryLimit *int32            `json:"successfulJobsHistoryLimit,omitempty"`
	FailedJobsHistoryLimit     *int32            `json:"failedJobsHistoryLimit,omitempty"`
	StopStrategy               *StopStrategy     `json:"stopStrategy,omitempty"`
	WorkflowMetadata           *ObjectMeta       `json:"workflowMetadata,omitempty"`
	WorkflowSpec               WorkflowSpec      `json:"workflowSpec,omitzero"`
}

// AllSchedules returns the schedules in either spelling.
func (s *CronWorkflowSpec) AllSchedules() []string {
	if s.Schedule == "" {
		return s.Schedules
	}
	return withSingular(s.Schedules, &s.Schedule)
}

// Suspended reports whether its instants are dropped.
func (s *CronWorkflowSpec) Suspended() bool { return s.Suspend != nil && *s.Suspend }

// SetSuspended sets suspend, or leaves it out.
func (s *CronWorkflowSpec) SetSuspended(suspend bool) {
	s.Suspend = nil
	if suspend {
		s.Suspend = &suspend
	}
}

// ConcurrencyPolicy says what a tick does while an earlier workflow still runs.
type ConcurrencyPolicy string

// Allow runs both, Forbid drops the tick, and Replace terminates the earlier workflow.
const (
	ConcurrencyAllow   ConcurrencyPolicy = "Allow"
	ConcurrencyForbid  ConcurrencyPolicy = "Forbid"
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
)

// StopStrategy ends a schedule for good once its expression holds.
type StopStrategy struct {
	Expression string `json:"expression,omitempty"`
}
