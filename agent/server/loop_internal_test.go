package server

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
)

func TestAClockThatIsSetBackDuringAPassEndsTheWaitAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, now := &leadership{ctx: t.Context(), inbox: newInbox()}, time.Now()
		began := now.Add(time.Hour)
		l.waitForWork(scheduler.Result{WakeAt: structs.TimeOf(began.Add(time.Second))}, began, 0)
		if waited := time.Since(now); waited != 0 {
			t.Errorf("the next pass came after %s", waited)
		}
	})
}

func TestEachPanicIsLoggedOnceWhileItLasts(t *testing.T) {
	var log strings.Builder
	s := &Server{log: hclog.New(&hclog.LoggerOptions{Output: &log}), metrics: &metrics.Server{Faults: prometheus.NewCounter(prometheus.CounterOpts{Name: "faults"})}}
	lasting := scheduler.Fault{Subject: "timers", Message: "a", Stack: "stack-1"}
	s.recordFaults([]scheduler.Fault{lasting, {Subject: "caches", Message: "a", Stack: "stack-2"}})
	s.recordFaults([]scheduler.Fault{lasting, {Subject: "timers", Message: "b", Stack: "stack-3"}})
	if got := regexp.MustCompile(`stack-\d`).FindAllString(log.String(), -1); !slices.Equal(got, []string{"stack-1", "stack-2", "stack-3"}) {
		t.Errorf("the log has %v", got)
	}
}
