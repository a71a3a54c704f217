package main

import (
	"fmt"

	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

// schedulerAlone takes the cost of processes away, and leaves that of scheduling, Raft and the nodes' calls.
func schedulerAlone(l *lab.Lab) {
	const slots = 4
	w, makeTasks := lab.FanOut(l.Size(20_000)), l.Size(fanOutTasks)
	rates := l.Alternate(func() float64 {
		server := l.Servers(1)[0]
		simulated.Start(l, l.Size(1000), slots, server)
		return float64(w.Tasks) / server.Run(w)
	}, func() float64 { return float64(makeTasks) / l.Make(makeTasks, false) })
	l.Report(lab.Figure{
		What: "Task rate of one server with 1,000 nodes", Value: rates.Ratio, Unit: "× make", AtLeast: new(2.0), Simulated: true,
		Detail: fmt.Sprintf("%s tasks a second; make %s", lab.Number(rates.A), lab.Number(rates.B)),
	})
}
