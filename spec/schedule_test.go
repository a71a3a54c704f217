package spec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/spec"
)

func TestNextFollowsTheClockOnTheWall(t *testing.T) {
	const layout = "2006-01-02T15:04"
	for _, c := range []struct{ name, zone, schedules, instants string }{
		{"several", "", "0 9 * * *;@daily;0 9 * * *", "2026-01-01T00:00 2026-01-01T09:00 2026-01-02T00:00"},
		{"skipped", "America/New_York", "30 2 * * *", "2026-03-07T07:30 2026-03-09T06:30"},
		{"repeated", "America/New_York", "30 1 * * *", "2026-10-31T05:30 2026-11-01T05:30 2026-11-01T06:30 2026-11-02T06:30"},
		{"skipped midnight", "America/Santiago", "0 1 * * 6", "2026-09-05T05:00 2026-09-12T04:00"},
		{"half an hour", "Australia/Lord_Howe", "0 9 * * *", "2026-10-02T22:30 2026-10-03T22:00"},
		{"end of a leap year", "Europe/Paris", "0 12 * * *", "2040-12-30T11:00 2040-12-31T11:00 2041-01-01T11:00"},
		{"own zone", "Europe/Paris", "CRON_TZ=Asia/Tokyo 0 9 * * *", "2026-01-01T00:00 2026-01-02T00:00"},
		{"interval", "", "@every 90m", "2026-01-01T00:00 2026-01-01T01:30"},
		{"never", "Europe/Paris", "0 0 30 2 *", "2026-01-01T00:00 0001-01-01T00:00"},
	} {
		s := spec.CronWorkflowSpec{Timezone: c.zone, Schedules: strings.Split(c.schedules, ";")}
		instants := strings.Fields(c.instants)
		at, err := time.Parse(layout, instants[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range instants[1:] {
			if at, err = s.Next(at); err != nil || at.Format(layout) != want {
				t.Errorf("%s: got %v, %v, want %s", c.name, at, err, want)
			}
		}
	}
}

func TestNextRefusesWhatItCannotRead(t *testing.T) {
	for want, s := range map[string]spec.CronWorkflowSpec{
		"unknown timezone":      {Timezone: "Local", Schedule: "@daily"},
		"invalid schedule":      {Schedule: "61 * * * *"},
		"names only a timezone": {Schedule: "TZ=UTC"},
	} {
		if _, err := s.Next(time.Unix(0, 0)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %s", s, err, want)
		}
	}
}
