package spec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/structs/limits"
)

// ParseDuration reads a duration such as 90s or 1h30m. A bare whole number is seconds.
func ParseDuration(s string) (time.Duration, error) {
	seconds, err := strconv.ParseInt(s, 10, 64)
	switch {
	case err != nil:
		return ParseUnitDuration(s)
	case seconds < 0:
		return 0, errNegative(s)
	case seconds > math.MaxInt64/int64(time.Second):
		return 0, fmt.Errorf("the duration %.80q is too long", s)
	}
	return time.Duration(seconds) * time.Second, nil
}

// ParseUnitDuration reads a duration that must name its unit.
func ParseUnitDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	switch {
	case err == nil && d >= 0:
		return d, nil
	case err == nil:
		return 0, errNegative(s)
	}
	// The rest only looks for the most helpful message.
	if d, err := time.ParseDuration(s + "s"); err == nil && strings.TrimRight(s, "0123456789") != s {
		if d < 0 {
			return 0, errNegative(s)
		}
		return 0, fmt.Errorf("the duration %.80q needs a unit, as in %.80q", s, s+"s")
	}
	if days, ok := strings.CutSuffix(s, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return 0, fmt.Errorf("%.80q is not a duration: the largest unit is h, so write \"%dh\"", s, n*24)
		}
	}
	return 0, fmt.Errorf("%.80q is not a duration: write it like 90s, 5m or 1h30m", s)
}

// ParseLease reads the value of the annotation weir/lease.
func ParseLease(s string) (time.Duration, error) {
	d, err := ParseDuration(s)
	if err == nil && d < limits.MinLease {
		return 0, fmt.Errorf("a lease must be at least %s, to outlast a change of leader, and %.80q is less", limits.MinLease, s)
	}
	return d, err
}

func errNegative(s string) error { return fmt.Errorf("the duration %.80q is negative", s) }
