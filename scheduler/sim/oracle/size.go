package oracle

import (
	"strings"

	"github.com/weirflow/weir/structs"
)

const (
	// A pass has four allowances, which add up to at most twice its bound. It asks only after each piece of work,
	// and one piece may open or close a whole line of steps with their hooks.
	allowances = 2
	overshoot  = 24
	// chunkRows is how many steps go into a chunk, or come out of one, in one piece.
	chunkRows = 128
)

// stepsChanged counts the step rows of the plan whose keys have the prefix, apart from those that moved with a chunk.
func (o *Oracle) stepsChanged(prefix string) (n int) {
	count := func(table structs.Table) {
		switch table {
		case structs.TableSteps:
			n++
		case structs.TableChunks:
			n -= chunkRows
		}
	}
	for _, row := range o.Plan.Puts {
		if prefix == "" || strings.HasPrefix(row.Key(), prefix) {
			count(row.Table())
		}
	}
	for _, key := range o.Plan.Deletes {
		if strings.HasPrefix(key.Key, prefix) {
			count(key.Table)
		}
	}
	return n
}

func (o *Oracle) checkSize() {
	if n := o.stepsChanged(""); n > allowances*o.PlanRows+overshoot {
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
