package task

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/structs"
)

// crowd is a runner whose spare memory a test sets.
type crowd struct {
	*Runner
	spare, kills      atomic.Int64
	started, declined atomic.Int64
	tasks             []*Task
}

func withCrowd(t *testing.T, spare int64, test func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		runner, err := NewRunner(datadir.Slot{}, nil, 1, hclog.NewNullLogger())
		must(t, err)
		c := &crowd{Runner: runner}
		c.spare.Store(spare)
		c.memory.read = func() machine.Memory { return machine.Memory{Available: c.spare.Load(), Kills: c.kills.Load()} }
		test(t, c)
		for _, task := range c.tasks {
			task.cancel()
		}
	})
}

// add has n tasks ask for memory, one after the other.
func (c *crowd) add(n int, allocation structs.Allocation, settings Settings) {
	for range n {
		if allocation.Task == nil {
			allocation.Task = &structs.Task{}
		}
		task := c.New(&allocation, &settings)
		task.hooks.Changed, task.mask = func() {}, redact.NewMask(nil)
		c.tasks = append(c.tasks, task)
		go func() {
			if err := task.awaitMemory(); err == nil {
				c.started.Add(1)
			} else if errors.Is(err, errLowMemory) {
				c.declined.Add(1)
			}
		}()
		synctest.Wait()
	}
}

func (c *crowd) expect(t *testing.T, when string, started, declined int64) {
	t.Helper()
	synctest.Wait()
	if c.started.Load() != started || c.declined.Load() != declined {
		t.Errorf("%s, %d have started and %d are declined; want %d and %d", when, c.started.Load(), c.declined.Load(), started, declined)
	}
}

var ordinary = structs.Allocation{Namespace: "default"}

func TestABurstOfStartsIsPacedAndThenHandedBack(t *testing.T) {
	withCrowd(t, 3*startAllowance, func(t *testing.T, c *crowd) {
		c.add(20, ordinary, Settings{})
		c.expect(t, "at first", 4, 0)
		if message := c.tasks[19].Record().Report.Message; message == "" {
			t.Error("a waiting task does not say why")
		}
		c.tasks[0].releaseMemory()
		c.expect(t, "once a short one has ended", 5, 0)
		<-time.After(growthTime + sampleFor)
		c.expect(t, "once they have grown", 9, 0)
		c.spare.Store(-1)
		<-time.After(declineAfter)
		c.expect(t, "under pressure", 9, 0)
		<-time.After(time.Second)
		c.expect(t, "under lasting pressure", 9, 11)
	})
}

func TestATaskThatCannotGoElsewhereWaitsForMemory(t *testing.T) {
	withCrowd(t, -1, func(t *testing.T, c *crowd) {
		c.add(1, structs.Allocation{Task: &structs.Task{Daemon: true}}, Settings{})
		c.add(1, ordinary, Settings{Local: true})
		c.add(1, ordinary, Settings{Local: true})
		c.add(1, structs.Allocation{}, Settings{})
		c.add(1, structs.Allocation{Namespace: "default", FailedStarts: &structs.FailedStarts{Declines: mostDeclines}}, Settings{})
		c.add(1, structs.Allocation{Task: &structs.Task{Request: &structs.HTTPRequest{}}}, Settings{})
		<-time.After(time.Minute)
		c.expect(t, "with a daemon, one task beside it and a request", 3, 0)
		c.tasks[1].releaseMemory()
		c.expect(t, "once that task has ended", 4, 0)
		c.spare.Store(1 << 30)
		<-time.After(2 * sampleFor)
		c.expect(t, "once there is memory", 6, 0)
	})
}

func TestOnlyAKillAfterTheKernelsIsCalledOOMKilled(t *testing.T) {
	withCrowd(t, 1<<30, func(t *testing.T, c *crowd) {
		c.kills.Store(5)
		c.add(1, ordinary, Settings{})
		for _, end := range []struct {
			code    int
			stopped bool
			kills   int64
			want    bool
		}{{137, false, 5, false}, {137, false, 6, true}, {137, true, 6, false}, {1, false, 6, false}} {
			c.kills.Store(end.kills)
			ended := &container{state: structs.ContainerReport{ExitCode: &end.code}, stopped: end.stopped}
			if got := c.tasks[0].wasOOMKilled(ended); got != end.want {
				t.Errorf("%+v: got %t", end, got)
			}
		}
	})
}
