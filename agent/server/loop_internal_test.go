package server

import (
	"testing"
	"testing/synctest"
	"time"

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
