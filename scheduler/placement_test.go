package scheduler_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (s *story) addNodes(n int, capacity structs.Resources) {
	for i := range n {
		name := "m" + strconv.Itoa(i)
		s.do(msg.RegisterEvent{Node: structs.Node{ID: structs.NodeID(name), Name: name, Abilities: sim.Able, MaxTasks: 128, Capacity: capacity}})
	}
}

// needing is a template whose task runs for so many minutes, or with 0 for ever.
func needing(cores, minutes int, node string) string {
	return fmt.Sprintf(`podSpecPatch: '{"nodeName": "%s"}', container: {command: [wait, "%d"], resources: {requests: {cpu: %d}}}`, node, minutes, cores)
}

// Small tasks of any length never stop coming, and one node is never emptied.
func TestLargeTasksAreNotStarved(t *testing.T) {
	testenv.Slow(t)
	for seed := range uint64(16) {
		d := random.New(seed)
		s := newStory(t, func(w *sim.World) { w.PlanRows, w.Retention.Count = random.Pick(d, 1, w.PlanRows), 1 })
		nodes, longest := d.Between(2, 3), random.Pick(d, 2, 10, 60)
		s.addNodes(nodes, structs.Resources{structs.ResourceCPU: 4000})
		s.do(s.load(bigWorkflow("holder", needing(1, 0, "m0")))...)
		// This one can never start, and keeps the holder's node.
		if d.Chance(30) {
			s.do(s.load(bigWorkflow("hopeless", needing(4, 1, "m0")))...)
		}
		only, ends := random.Pick(d, "", "", "m1"), map[structs.AllocationID]structs.Time{}
		step := func(number int) {
			for range 2 {
				if s.waiting() < 6 {
					number++
					s.do(s.load(bigWorkflow(fmt.Sprintf("small-%d", number), needing(1, d.Between(1, longest), only)))...)
				}
			}
			s.world.Now = s.world.Now.Add(time.Duration(max(longest/10, 1)) * time.Minute)
			var reports []msg.Event
			for _, a := range s.world.Allocations() {
				if minutes := s.number(a.Task.Command[1]); minutes > 0 && ends[a.ID] == 0 {
					ends[a.ID] = s.world.Now.Add(time.Duration(minutes) * time.Minute)
				} else if minutes > 0 && ends[a.ID] <= s.world.Now {
					reports = append(reports, s.end(a, 0, ""))
				}
			}
			s.do(reports...)
			if d.Chance(10) {
				s.world.NewLeader()
			}
		}
		const warmUp, lastRound = 10, 150
		for i := range warmUp {
			step(2 * i)
		}
		s.do(s.load(bigWorkflow("large", needing(4, 1, "")))...)
		for i := warmUp; s.header("large") != nil && !s.header("large").Phase.Finished(); i++ {
			step(2 * i)
			if i == lastRound {
				t.Fatalf("seed %d: %s%s", seed, s.why(s.header("large").Ref()), s.nodes())
			}
		}
	}
}

func (s *story) waiting() (n int) {
	view := s.world.View()
	for head := range view.NodeQueueHeads() {
		for range view.Waiters(head.Queue) {
			n++
		}
	}
	return n
}

// backlog fills 24 nodes and leaves the rest of n tasks waiting. With distinct, no two ask for the same.
func backlog(t testing.TB, n int, distinct bool) *story {
	s := newStory(t, func(w *sim.World) { w.Unchecked = true })
	s.addNodes(24, structs.Resources{structs.ResourceCPU: 8000, structs.ResourceMemory: 4_500_000_000})
	memory := "1G"
	if distinct {
		memory = "{{item}}"
	}
	s.do(s.load(bigWorkflow("w", fmt.Sprintf(`steps: [[{name: a, template: sized, withSequence: {start: 1000000000, count: %d},
    arguments: {parameters: [{name: memory, value: "%s"}]}}]]}
  - {name: sized, inputs: {parameters: [{name: memory}]},
    container: {command: [wait], resources: {requests: {cpu: 1, memory: "{{inputs.parameters.memory}}"}}}`, n, memory)))...)
	if live := len(s.world.Allocations()); live != 96 {
		t.Fatalf("%d tasks run: %s", live, s.header("w").Message)
	}
	return s
}

func TestAnEndTouchesOnlyWhomItMakesRoomFor(t *testing.T) {
	testenv.Slow(t)
	rowsOfEnd := func(tasks int) int {
		s := backlog(t, tasks, true)
		result, err := s.world.Pass([]msg.Write{{Event: s.end(s.allocation("a/0:1000000000"), 0, "")}})
		if err != nil || result.More {
			t.Fatalf("the end and the placement did not fit in one plan: %v", err)
		}
		s.allocation("a/96:1000000096")
		return len(result.Plan.Puts) + len(result.Plan.Deletes)
	}
	if few, many := rowsOfEnd(100), rowsOfEnd(8000); few != many {
		t.Errorf("an end changes %d rows among 100 tasks, and %d among 8,000", few, many)
	}
}

// BenchmarkPlacement reports what a task's end and the next one's placement cost on 24 full nodes.
func BenchmarkPlacement(b *testing.B) {
	for _, c := range []struct {
		name     string
		tasks    int
		distinct bool
	}{{"200 alike", 300, false}, {"8000 alike", 8100, false}, {"8000 distinct", 8100, true}} {
		b.Run(c.name, func(b *testing.B) {
			var took time.Duration
			for range b.N {
				s := backlog(b, c.tasks, c.distinct)
				live, before := s.world.Allocations(), b.Elapsed()
				for _, a := range live {
					s.do(s.end(a, 0, ""))
				}
				took += (b.Elapsed() - before) / time.Duration(len(live))
			}
			b.ReportMetric(float64(took.Microseconds())/float64(b.N), "µs/end")
		})
	}
}

// BenchmarkRetries reports what a failure and the next placement cost on 24 full nodes, while all the waiting tasks are retries that avoid two nodes.
func BenchmarkRetries(b *testing.B) {
	for _, strategy := range []string{"{}", "{affinity: {nodeAntiAffinity: {}}}"} {
		for _, tasks := range []int{300, 8000} {
			b.Run(fmt.Sprint(strategy, tasks), func(b *testing.B) {
				s := newStory(b, func(w *sim.World) { w.Unchecked = true })
				s.addNodes(24, structs.Resources{structs.ResourceCPU: 4000})
				s.do(s.load(bigWorkflow("w", fmt.Sprintf(`steps: [[{name: a, template: flaky, withSequence: {count: %d}}]]}
  - {name: flaky, retryStrategy: %s, container: {command: [wait], resources: {requests: {cpu: 1}}}`, tasks, strategy)))...)
				d := random.New(1)
				failOne := func() { s.do(s.end(random.Pick(d, s.world.Allocations()...), 1, "")) }
				for range 2 * tasks {
					failOne()
				}
				for b.Loop() {
					failOne()
				}
			})
		}
	}
}
