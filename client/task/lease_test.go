package task

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/structs"
)

func TestLapseIsFinalEvenBeforeItIsNoticed(t *testing.T) {
	var ls leases
	ls.renew(machine.Now())
	job := new(Runner).New(&structs.Allocation{Task: &structs.Task{Lease: time.Hour, Grace: time.Minute}}, &Settings{})
	var err error
	job.lease, err = ls.take(t.Context(), time.Hour)
	must(t, err)
	ls.enforce(job)
	must(t, job.ctx.Err())

	// As after a suspend that outlasted the lease and the grace.
	job.lease.until = machine.Now() - machine.Instant(2*time.Minute)
	ls.renew(machine.Now())
	ls.enforce(job)
	if !strings.Contains(job.blame, "lease lapsed") || job.killAt.After(time.Now()) {
		t.Errorf("it is blamed on %q, and killed in %s", job.blame, time.Until(job.killAt))
	}
}
