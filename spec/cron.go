package spec

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // so that zones are known on a machine that has no zone files

	"github.com/robfig/cron/v3"
)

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

// AllSchedules returns the schedules, with Argo 3's single schedule last.
func (s *CronWorkflowSpec) AllSchedules() []string {
	if s.Schedule == "" {
		return s.Schedules
	}
	return withSingular(s.Schedules, &s.Schedule)
}

// Suspended reports whether the schedule is paused.
func (s *CronWorkflowSpec) Suspended() bool { return s.Suspend != nil && *s.Suspend }

// SetSuspended pauses or resumes the schedule. Resuming removes the field.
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

// Next returns the first instant of any of the schedules that is later than after, or zero if there is none.
//
// When the clocks change, a schedule that names its hours still fires once for each of its times. A time that is skipped fires
// when the gap ends, and one that is repeated fires the first time. A schedule for every hour keeps its interval.
func (s *CronWorkflowSpec) Next(after time.Time) (time.Time, error) {
	zone, err := s.Location()
	if err != nil {
		return time.Time{}, err
	}
	var first time.Time
	for _, text := range s.AllSchedules() {
		schedule, err := parseSchedule(text)
		if err != nil {
			return time.Time{}, err
		}
		if next := nextIn(zone, schedule, after); !next.IsZero() && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	return first.UTC(), nil
}

// Location returns the time zone of the schedules, which is UTC if none is named.
func (s *CronWorkflowSpec) Location() (*time.Location, error) {
	// Servers need not agree on what is local.
	if zone, err := time.LoadLocation(s.Timezone); err == nil && zone != time.Local {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown timezone %.80q: use an IANA name, such as Europe/Paris", s.Timezone)
}

// ValidSchedule checks one entry of a CronWorkflow's schedules.
func ValidSchedule(text string) error {
	_, err := parseSchedule(text)
	return err
}

func parseSchedule(text string) (cron.Schedule, error) {
	// The parser panics on a zone that no schedule follows.
	if strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
		return nil, fmt.Errorf("invalid schedule %.80q: it names only a timezone", text)
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), ": strconv.")
		return nil, fmt.Errorf("invalid schedule %.80q: %s; write minute, hour, day, month and weekday (0-6), or one like @daily", text, reason)
	}
	return schedule, nil
}

// searchYears is how far the cron package itself looks ahead.
const searchYears = 5

// everyHour is the bits of a cron.SpecSchedule's Hour that stand for 0 to 23.
const everyHour = 1<<24 - 1

// nextIn returns the schedule's next instant in a zone. The cron package goes wrong where clocks change at midnight or by half
// an hour, so this searches each period with a constant UTC offset by itself.
func nextIn(zone *time.Location, schedule cron.Schedule, after time.Time) time.Time {
	fields, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return schedule.Next(after)
	}
	if fields.Location != time.Local {
		zone = fields.Location
	}
	period := *fields
	for from := after.Truncate(time.Second).Add(time.Second); from.Year() <= after.Year()+searchYears; {
		local := from.In(zone)
		period.Location = time.FixedZone(local.Zone())
		start, end := local.ZoneBounds()
		searchFrom := from
		if fields.Hour&everyHour != everyHour {
			// Carry on from the time that the clocks showed just before they were changed.
			if resumed := start.Add(-clockChange(start)); from.Equal(start) || from.Before(resumed) {
				searchFrom = resumed
			}
		}
		next := period.Next(searchFrom.Add(-time.Second))
		switch {
		case next.IsZero():
			return next
		case next.Before(from):
			return from // the time was skipped
		case end.IsZero() || next.Before(end):
			return next
		}
		// On the last day of a leap year, ZoneBounds may give an end that has passed.
		if !end.After(from) {
			end = from.Add(time.Hour)
			if next.Before(end) {
				return next
			}
		}
		from = end
	}
	return time.Time{}
}

// clockChange is how far the clocks of t's zone were put forward at t. It is negative if they were put back.
func clockChange(t time.Time) time.Duration {
	_, before := t.Add(-time.Second).Zone()
	_, after := t.Zone()
	return time.Duration(after-before) * time.Second
}
