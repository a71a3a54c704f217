package docker

import (
	"testing"
)

func TestAGapInTheEnginesLogIsKnown(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for commands, want := range map[string]bool{
		"seq 20000": n.isPodman(),
		// This pushes the first line out of the engine's log.
		"echo first; head -c 60000000 /dev/zero >&2; echo last": true,
	} {
		job := n.shell(commands)
		first := n.open(n.Setup).abandon(job)
		first.Wait()
		later := n.reattach(job)
		later.Wait()
		if first.Explain().HasGap || later.Explain().HasGap != want || (!want && later.stdout() != first.stdout()) {
			t.Errorf("%s: HasGap was %v, and is %v with %d of %d bytes", commands, first.Explain().HasGap, later.Explain().HasGap, len(later.stdout()), len(first.stdout()))
		}
	}
}

func TestAnOutageInMidLineIsAGap(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	remote, link := n.linked()
	job := n.shell("printf start; " + gated + "; echo end; sleep 600")
	open := n.gate(job)
	r := remote.start(job).await("start")
	link.cut()
	link.mend()
	open()
	r.await("end").Kill()
	r.Wait()
	if !r.Explain().HasGap {
		t.Errorf("%q passes for the whole output", r.stdout())
	}
}
