package main

import (
	"fmt"

	"github.com/weirflow/weir/bench/lab"
)

// growth compares the cost of a step, submission included, at two sizes of one shape.
func growth(shape string, of func(steps int) lab.Workflow) func(*lab.Lab) {
	return func(l *lab.Lab) {
		each := func(steps int) (seconds float64) {
			w := of(l.Size(steps))
			l.Scope(func() { seconds = l.Dev("raw_exec").Run(w) })
			return seconds / float64(w.Tasks)
		}
		// The large run is long enough to be its own average. The small ones stand on both sides of it.
		before, large, after := each(2000), each(20_000), each(2000)
		small := (before + after) / 2
		l.Report(lab.Figure{
			What: "Cost of a step at 20,000 steps, as " + shape, Value: large / small, Unit: "× that at 2,000", AtMost: new(1.3),
			Detail: fmt.Sprintf("%s against %s", lab.Millis(large), lab.Millis(small)),
		})
	}
}
