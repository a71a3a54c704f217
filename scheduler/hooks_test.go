package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

// Every item watches one step, whose end starts all their hooks.
func TestWatchersAreToldInBoundedPlans(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	body := func(n int) string {
		return fmt.Sprintf(`steps: [[{name: first, template: ok}, `+
			`{name: a, template: ok, withSequence: {count: %d}, hooks: {after: {expression: "steps.first.status == 'Succeeded'", template: ok}}}]]`, n)
	}
	small, large := costOf(t, body(1000)), costOf(t, body(4000))
	if large.rows > 5*small.rows || large.largestPlan > 3*limits.PlanRows {
		t.Errorf("four times the watchers cost %+v against %+v", large, small)
	}
}
