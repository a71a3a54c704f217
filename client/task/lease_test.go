package task

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/structs"
)

func TestLapseIsFinalEvenBeforeItIsNoticed(t *testing.T) {
	r, err := NewRunner(datadir.Slot{}, nil, 1, nil)
	must(t, err)
	r.RenewLeases(machine.Now())
	job := r.New(&structs.Allocation{Task: &structs.Task{Lease: time.Hour, Grace: time.Minute}}, &Settings{})
	if r.leases.grant(job) != nil {
		t.Fatal("a fresh renewal gave no lease")
	}
	job.enforceLease()
	must(t, job.ctx.Err())

	// This is the state after a suspend that outlasted the lease and the grace.
	r.leases.until[job] = machine.Now() - machine.Instant(2*time.Minute)
	r.RenewLeases(machine.Now())
	job.enforceLease()
	if !strings.Contains(job.cause.text, "lease lapsed") || job.killAt.After(time.Now()) {
		t.Errorf("its cause is %q, and killed in %s", job.cause.text, time.Until(job.killAt))
	}
}
