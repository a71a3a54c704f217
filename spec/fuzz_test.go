package spec_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/weirflow/weir/spec"
)

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90", "1h30m", "1.5", "-1", "7d", "9223372036", "9223372037", "1µs", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := spec.ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := spec.ParseUnitDuration(d.String()); d < 0 || again != d || err != nil {
			t.Errorf("first %v; then %v, %v", d, again, err)
		}
	})
}

func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"2", ".5", "1.", "+250m", "1.5Gi", "129e6", "1E", "1Ei", "1e-99", "-0", "1 Gi"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for resource, unit := range map[string]string{"cpu": "m", "memory": "", "example.com/gpu": ""} {
			amount, err := spec.ParseAmount(resource, text)
			if err != nil {
				continue
			}
			if again, err := spec.ParseAmount(resource, strconv.FormatInt(amount, 10)+unit); again != amount || err != nil {
				t.Errorf("%s: first %d; then %d, %v", resource, amount, again, err)
			}
		}
	})
}

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"*/5 1-3 * JAN,oct ?", "@daily", "@every 90m", "0 0 30 2 *", "CRON_TZ=Australia/Lord_Howe 30 2 * * 0", "TZ=UTC", "TZ= ", ", * * * *"} {
		f.Add(seed, uint32(1_790_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		after := time.Unix(int64(seconds), 0)
		next, err := (&spec.CronWorkflowSpec{Schedules: []string{text}, Timezone: "America/Santiago"}).Next(after)
		if valid := spec.ValidSchedule(text); (valid == nil) != (err == nil) || !next.IsZero() && !next.After(after) {
			t.Errorf("checked as %v, but after %v comes %v, %v", valid, after, next, err)
		}
	})
}
