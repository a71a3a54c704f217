package spec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec"
)

func TestNextFollowsTheClockOnTheWall(t *testing.T) {
	const layout = "2006-01-02T15:04"
	for _, c := range []struct{ name, zone, schedules, instants string }{
		{"several", "", "0 9 * * *;@daily;0 9 * * *", "2026-01-01T00:00 2026-01-01T09:00 2026-01-02T00:00"},
		{"skipped", "America/New_York", "30 2 * * *", "2026-03-07T07:30 2026-03-08T07:00 2026-03-09T06:30"},
		{"repeated", "America/New_York", "30 1 * * *", "2026-10-31T05:30 2026-11-01T05:30 2026-11-02T06:30"},
		{"asked in the repeated hour", "America/New_York", "30 1 * * *", "2026-11-01T06:10 2026-11-02T06:30"},
		{"several skipped", "Europe/Paris", "*/20 2,3 * * *;30 2 * * *", "2026-03-28T02:40 2026-03-29T01:00 2026-03-29T01:20"},
		{"range of hours", "Europe/Paris", "0 1-3 * * *", "2026-10-24T23:00 2026-10-25T00:00 2026-10-25T02:00"},
		{"hourly, repeated", "Europe/Paris", "30 * * * *", "2026-10-24T23:30 2026-10-25T00:30 2026-10-25T01:30 2026-10-25T02:30"},
		{"hourly, skipped", "Europe/Paris", "30 0-23 * * *", "2026-03-29T00:30 2026-03-29T01:30"},
		{"daily without a midnight", "America/Santiago", "@daily", "2026-09-05T04:00 2026-09-06T04:00 2026-09-07T03:00"},
		{"skipped half hour", "Australia/Lord_Howe", "15 2 * * *", "2026-10-02T15:45 2026-10-03T15:30 2026-10-04T15:15"},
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
			at, err = s.Next(at)
			if err != nil || at.Format(layout) != want {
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

// clockSchedule is a schedule that a test can match without the parser.
type clockSchedule struct {
	minutes, hours []int
	weekday        time.Weekday
	daily          bool
}

func randomSchedule(random *rand.Rand, nearHour int) clockSchedule {
	s := clockSchedule{minutes: []int{5 * random.IntN(12), 30 * random.IntN(2)}, weekday: time.Weekday(random.IntN(7)), daily: random.IntN(3) > 0}
	first, step, count := nearHour+22+random.IntN(4), 1+random.IntN(2), []int{1, 1, 2, 3, 23, 24}[random.IntN(6)]
	for i := range count {
		s.hours = append(s.hours, (first+i*step)%24)
	}
	s.hours = slices.Compact(slices.Sorted(slices.Values(s.hours)))
	return s
}

func (s clockSchedule) String() string {
	list := func(numbers []int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
	}
	weekday := "*"
	if !s.daily {
		weekday = fmt.Sprint(int(s.weekday))
	}
	return fmt.Sprintf("%s %s * * %s", list(s.minutes), list(s.hours), weekday)
}

func (s clockSchedule) matches(wall time.Time) bool {
	return slices.Contains(s.minutes, wall.Minute()) && slices.Contains(s.hours, wall.Hour()) && (s.daily || wall.Weekday() == s.weekday)
}

// instants watches the clock on the wall minute by minute.
func (s clockSchedule) instants(from, to time.Time) (found []time.Time) {
	wallAt := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	furthest := wallAt(from)
	for t := from.Add(time.Minute); t.Before(to); t = t.Add(time.Minute) {
		reached := false
		for furthest.Before(wallAt(t)) {
			furthest = furthest.Add(time.Minute)
			reached = reached || s.matches(furthest)
		}
		if hourly := len(s.hours) == 24; hourly && s.matches(wallAt(t)) || !hourly && reached {
			found = append(found, t)
		}
	}
	return found
}

func TestNextAgreesWithWatchingTheClockAroundEveryChange(t *testing.T) {
	testenv.Slow(t)
	const day = 24 * time.Hour
	random := rand.New(rand.NewPCG(9, 13))
	for _, name := range []string{
		"America/New_York", "Europe/Berlin", "Europe/Dublin", "America/Santiago", "America/Havana", "America/Sao_Paulo", "America/Nuuk", "America/St_Johns",
		"Australia/Lord_Howe", "Pacific/Chatham", "Pacific/Apia", "Antarctica/Troll", "Africa/Casablanca", "Africa/Cairo", "Asia/Tehran", "America/Caracas",
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		changes := 0
		for noon := time.Date(2010, 1, 1, 12, 0, 0, 0, zone); noon.Year() < 2042; noon = noon.Add(day) {
			_, today := noon.Zone()
			if _, tomorrow := noon.Add(day).Zone(); today == tomorrow {
				continue
			}
			changes++
			_, change := noon.ZoneBounds()
			from, to := noon.Add(-day), noon.Add(2*day)
			s := spec.CronWorkflowSpec{Timezone: name}
			var want []time.Time
			for range 1 + random.IntN(2) {
				schedule := randomSchedule(random, change.Hour())
				s.Schedules, want = append(s.Schedules, schedule.String()), append(want, schedule.instants(from, to)...)
			}
			slices.SortFunc(want, time.Time.Compare)
			// The answer must not depend on when the question is asked.
			asked := append(slices.Clone(want), from, change.Add(-time.Second), change)
			for range 10 {
				asked = append(asked, change.Add(time.Duration(random.Int64N(int64(6*time.Hour)))-3*time.Hour))
			}
			for _, after := range asked {
				got, err := s.Next(after)
				if i := slices.IndexFunc(want, after.Before); err != nil || i >= 0 && !got.Equal(want[i]) || i < 0 && got.Before(to) {
					t.Fatalf("%q after %v gives %v, %v, and the instants are %v", s.Schedules, after, got.In(zone), err, want)
				}
			}
		}
		if changes == 0 {
			t.Errorf("the clocks of %s never changed", name)
		}
	}
}
