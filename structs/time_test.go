package structs

import (
	"math"
	"testing"
	"time"
)

func TestTimeAdd(t *testing.T) {
	const now Time = 1 << 60
	for d, want := range map[time.Duration]Time{0: now, 5: now + 5, -5: now - 5, math.MaxInt64: math.MaxInt64, math.MinInt64: now + math.MinInt64} {
		if got := now.Add(d); got != want {
			t.Errorf("adding %d gives %d, want %d", d, got, want)
		}
	}
}
