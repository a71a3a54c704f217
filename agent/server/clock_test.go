package server

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCheckIsSharedButNeverOlderThanItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdicts, results := make(chan bool), make(chan bool, 101)
		checks := newSharedCheck(func() bool { return <-verdicts })
		defer background(t.Context(), checks.run)()
		ask := func(callers int) {
			for range callers {
				go func() { results <- checks.passes(t.Context(), nil) }()
			}
			synctest.Wait()
		}
		expect := func(callers int, verdict bool) {
			verdicts <- verdict
			synctest.Wait()
			if len(results) != callers {
				t.Fatalf("a check answered %d callers, want %d", len(results), callers)
			}
			for range callers {
				if <-results != verdict {
					t.Fatal("a caller got another check's verdict")
				}
			}
		}
		ask(1)
		ask(100)
		expect(1, true)
		expect(100, false)
	})
}

func TestClockNeverGoesBack(t *testing.T) {
	var c clock
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	first, setBack, later := c.read(noon), c.read(noon.Add(-time.Hour)), c.read(noon.Add(time.Second))
	if setBack != first || later.Sub(first) != time.Second {
		t.Errorf("read %v, %v and %v", first.Std(), setBack.Std(), later.Std())
	}
}
