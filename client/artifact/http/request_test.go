package http

import (
	"errors"
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
)

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for _, c := range []struct {
			value, date string
			want        time.Duration
		}{
			{"120", "", 2 * time.Minute},
			{in(time.Minute), "", time.Minute},
			{in(time.Hour + time.Minute), in(time.Hour), time.Minute},
			{"99999999999999999999", "", math.MaxUint32 * time.Second},
			{"", "", 0}, {"-1", "", 0}, {"soon", "", 0},
		} {
			if got := retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.date}}); got != c.want {
				t.Errorf("%q at %q means %s, want %s", c.value, c.date, got, c.want)
			}
		}
	})
}

func TestTheWaitDoublesUnlessTheServerAsksForMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &webServer{Base: backend.Base{Backoff: 2 * time.Second, Timeout: time.Minute}}
		for _, c := range []struct{ asked, least, most time.Duration }{{0, 1, 2}, {0, 2, 4}, {30, 30, 34}, {1, 8, 16}} {
			start := time.Now()
			err := s.backOff(t.Context(), transientError{errors.New("busy"), c.asked * time.Second})
			if waited := time.Since(start); err != nil || waited < c.least*time.Second || waited > c.most*time.Second {
				t.Errorf("it waited %s and gave %v, want %d to %d s", waited, err, c.least, c.most)
			}
		}
		if err := s.backOff(t.Context(), transientError{errors.New("busy"), 20 * time.Second}); err == nil {
			t.Error("it went on for longer than its timeout")
		}
	})
}
