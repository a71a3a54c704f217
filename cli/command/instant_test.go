package command

import (
	"testing"
	"time"
)

func TestAnInstantIsAnAgeOrATime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"90m":                    "2026-03-10T08:30:00Z",
		"7d":                     "2026-03-03T10:00:00Z",
		"2026-01-31":             "2026-01-30T22:00:00Z",
		"2026-01-31 03:00":       "2026-01-31T01:00:00Z",
		"2026-01-31T03:00:00Z":   "2026-01-31T03:00:00Z",
		"2026-01-31T03:00:00.5Z": "2026-01-31T03:00:00.5Z",
	} {
		if got, err := parseInstant(text, now); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q gave %v, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "-1h", "-1d", "99999999d", "yesterday", "2026-02-30"} {
		if got, err := parseInstant(text, now); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
