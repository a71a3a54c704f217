package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func count[R structs.Row](w *sim.World) int {
	return len(slices.Collect(state.All[R](w.View().Reader)))
}

func TestTimersKeepUpWithAFloodOfRequests(t *testing.T) {
	t.Parallel()
	const passesADay = 10
	s := newStory(t, func(w *sim.World) { w.Unchecked = true })
	var inbox []msg.Write
	var sent, afterADay int
	for pass := 1; pass <= 6*passesADay; pass++ {
		for ; len(inbox) < limits.PlanRows; sent++ {
			inbox = append(inbox, msg.Write{RequestID: fmt.Sprint(sent), Event: msg.CollectEvent{}})
		}
		result, err := s.world.Pass(inbox)
		if err != nil {
			t.Fatal(err)
		}
		inbox = inbox[len(result.Outcomes):]
		if pass == passesADay {
			afterADay = count[*structs.Request](s.world)
		}
		s.world.Now = s.world.Now.Add(limits.RequestIDAge / passesADay)
	}
	if held := count[*structs.Request](s.world); held > afterADay+limits.PlanRows {
		t.Errorf("the state holds %d requests after one day, and %d after six", afterADay, held)
	}
}

func TestANamespaceLeavesNoRowBehind(t *testing.T) {
	s := newStory(t, func(w *sim.World) { w.Retention.ArchiveCount = 1 })
	rowsAfter := func(namespace string) int {
		s.do(s.load(strings.Replace(bigWorkflow("w", echoes), "{name: w}", "{name: w, namespace: "+namespace+"}", 1))...)
		s.runTasks()
		s.do(msg.CollectEvent{})
		return count[*structs.Version](s.world)
	}
	if one, two := rowsAfter("one"), rowsAfter("two"); one != two {
		t.Errorf("there are %d version rows after one namespace has come and gone, and %d after another", one, two)
	}
}
