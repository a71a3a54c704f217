package command

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Instant returns the value of a flag that takes a time, or how long ago that was.
func Instant(value *time.Time) pflag.Value { return (*instant)(value) }

type instant time.Time

func (*instant) String() string { return "" }
func (*instant) Type() string   { return "time" }

func (i *instant) Set(text string) error {
	t, err := parseInstant(text, time.Now())
	*i = instant(t)
	return err
}

// parseInstant reads an age or a time. A time without a zone is in that of now.
func parseInstant(text string, now time.Time) (time.Time, error) {
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.Add(-24 * time.Hour * time.Duration(days)), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("it is neither an age, such as 90m or 7d, nor a time, such as 2026-01-31 or 2026-01-31T03:00:00Z")
}
