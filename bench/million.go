package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

// million runs one workflow of a million steps, and measures memory, elections, the delay to other workflows,
// and a restart. It uses three servers, since a sole voter cannot lose an election.
func million(l *lab.Lab) {
	const nodes, slots, idleProbes, probePause = 25, 4, 51, 250 * time.Millisecond
	report := func(f lab.Figure) {
		f.Simulated = true
		l.Report(f)
	}
	w, servers := lab.FanOut(l.Size(1_000_000)), l.Servers(3)
	leader, steps := servers[0], float64(w.Tasks)
	term, emptyHeap := leader.Metric("weir_raft_term"), leader.LiveHeap()

	fleet := simulated.Start(l, nodes, slots, servers...)
	usual := lab.MedianOf(idleProbes, func() float64 { return leader.Run(lab.OneTask()) })

	// The heap peaks when every step waits in a queue, so the nodes finish no task until then.
	fleet.Lock()
	release := sync.OnceFunc(fleet.Unlock)
	defer release()
	begun, name := time.Now(), leader.Submit(w)
	for leader.Metric(`weir_steps_waiting{reason="node"}`) < steps-nodes*slots {
		time.Sleep(probePause)
	}
	queued, peak := time.Since(begun).Seconds(), leader.LiveHeap()
	release()

	// Until the large workflow ends, time one-task workflows beside it.
	var busy []float64
	snapshots := snapshotTimer{server: leader}
	for {
		seconds := leader.Run(lab.OneTask())
		now, _, err := leader.API.Workflow(l.Ctx, name, api.WorkflowOptions{OmitNodes: true, OmitSpec: true})
		lab.Check(err)
		if now.Status.Phase.Finished() {
			lab.Expect(now, api.Succeeded, w.Tasks, w.Tasks)
			break
		}
		busy = append(busy, seconds)
		snapshots.update()
		time.Sleep(probePause)
	}
	report(lab.Figure{What: "Workflow of 1,000,000 steps, three servers", Value: time.Since(begun).Seconds(), Unit: "s", Detail: lab.Number(queued) + " s of it to queue them all"})
	report(lab.Figure{What: "Live heap with all of them queued", Value: (peak - emptyHeap) / steps, Unit: "bytes a step", AtMost: new(2048.0)})
	elections := 0.0
	for _, s := range servers {
		elections = max(elections, s.Metric("weir_raft_term")-term)
	}
	report(lab.Figure{What: "Elections meanwhile", Value: elections, Unit: "terms", AtMost: new(0.0)})
	if len(busy) > 0 {
		report(lab.Figure{
			What: "One-task workflow meanwhile, median", Value: lab.Median(busy) / usual, Unit: "× idle", AtMost: new(20.0),
			Detail: fmt.Sprintf("%s against %s; the worst of %d took %s", lab.Millis(lab.Median(busy)), lab.Millis(usual), len(busy), lab.Millis(slices.Max(busy))),
		})
	}
	snapshots.update()
	if snapshots.count > 0 {
		report(lab.Figure{What: "Snapshot at 1,000,000 steps, under that load", Value: snapshots.last, Unit: "s"})
	}
	follower := servers[1]
	follower.Restart()
	report(lab.Figure{What: "Restart of a server at 1,000,000 steps", Value: follower.Ready, Unit: "s"})
	l.Until("the steps have left the memory", func() bool { return leader.Metric(`weir_steps{phase="Succeeded"}`) < steps/100 })
	report(lab.Figure{What: "Live heap once they have finished and moved to the disk", Value: (leader.LiveHeap() - emptyHeap) / steps, Unit: "bytes a step", AtMost: new(100.0)})
}

// snapshotTimer works out how long a server's latest snapshot took, from the running totals in its metrics.
type snapshotTimer struct {
	server           *lab.Agent
	count, sum, last float64
}

func (w *snapshotTimer) update() {
	if count := w.server.Metric("weir_raft_snapshot_seconds_count"); count > w.count {
		sum := w.server.Metric("weir_raft_snapshot_seconds_sum")
		w.count, w.sum, w.last = count, sum, (sum-w.sum)/(count-w.count)
	}
}
