package oracle

import (
	"strings"

	"github.com/weirflow/weir/structs"
)

const (
	// A pass has several allowances, of which the steps take at most twice its bound. It asks only after each piece of work,
	// and one piece may open or close a whole line of steps with their hooks.
	allowances = 2
	overshoot  = 24
)

// stepsChanged counts the step rows of the plan whose keys have the prefix.
func (o *Oracle) stepsChanged(prefix string) (n int) {
	for _, row := range o.Plan.Puts {
		if row.Table() == structs.TableSteps && strings.HasPrefix(row.Key(), prefix) {
			n++
		}
	}
	for _, key := range o.Plan.Deletes {
		if key.Table == structs.TableSteps && strings.HasPrefix(key.Key, prefix) {
			n++
		}
	}
	return n
}

func (o *Oracle) checkSize() {
	// Borrowed templates make some lines so long that two of them are more than the usual overshoot.
	longest := 0
	for _, row := range o.Plan.Puts {
		if s, ok := row.(*structs.Step); ok {
			longest = max(longest, len(o.line(s)))
		}
	}
	bound := allowances*o.PlanRows + max(overshoot, allowances*longest)
	if o.fired {
		bound += overshoot // starting a CronWorkflow's workflow is one more such piece
	}
	if n := o.stepsChanged(""); n > bound {
		o.breach("the plan changes %d steps under a bound of %d rows", n, o.PlanRows)
	}
}

// checkRetry holds a retry to recording its intent, however much there is to reset.
func (o *Oracle) checkRetry(header *structs.Workflow) {
	if o.Plan == nil {
		o.breach("the retry of %s was acknowledged, but nothing was committed", header.Name)
	} else if n := o.stepsChanged(header.ID.Key()); n > allowances*o.PlanRows+overshoot/2 {
		o.breach("the plan that acknowledges the retry of %s changes %d of its steps under a bound of %d rows", header.Name, n, o.PlanRows)
	}
}
