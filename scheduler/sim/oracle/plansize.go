package oracle

import (
	"strings"

	"github.com/weirflow/weir/structs"
)

const (
	// allowances is the multiple of the row bound that a plan may change in steps, since a pass has several allowances.
	allowances = 2
	// overshoot is how many more steps a plan may change. A pass checks its allowance only after each piece of work,
	// and one piece may open or close a step, all steps above it and their hooks.
	overshoot = 24
)

// stepsChanged counts the step rows of the plan whose keys have the prefix.
func (o *Oracle) stepsChanged(prefix string) (n int) {
	for _, s := range puts[*structs.Step](o.Plan) {
		if strings.HasPrefix(s.Key(), prefix) {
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

// checkPlanSize requires that a plan changes a bounded number of steps.
func (o *Oracle) checkPlanSize() {
	// Stored templates can nest steps so deeply that two such pieces exceed the usual overshoot.
	deepest := 0
	for _, s := range puts[*structs.Step](o.Plan) {
		deepest = max(deepest, len(o.ancestry(s)))
	}
	bound := allowances*o.PlanRows + max(overshoot, allowances*deepest)
	if o.fired {
		bound += overshoot // Starting a CronWorkflow's workflow is one more piece of work.
	}
	if n := o.stepsChanged(""); n > bound {
		o.breach("the plan changes %d steps under a bound of %d rows", n, o.PlanRows)
	}
}

// checkRetrySize requires that the plan which acknowledges a retry is small, however many steps there are to reset.
func (o *Oracle) checkRetrySize(header *structs.Workflow) {
	if o.Plan == nil {
		o.breach("the retry of %s was acknowledged, but nothing was committed", header.Name)
	} else if n := o.stepsChanged(header.ID.Key()); n > allowances*o.PlanRows+overshoot/2 {
		o.breach("the plan that acknowledges the retry of %s changes %d of its steps under a bound of %d rows", header.Name, n, o.PlanRows)
	}
}
