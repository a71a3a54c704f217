package server_test

import (
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// stall lets a scheduler make only so many more plans, once it is told how many.
type stall struct {
	left    atomic.Int64
	stalled chan struct{}
}

func (s *stall) hook() server.PassHook {
	stalled := false
	return func(_ []msg.Write, _ structs.Time, pass func() scheduler.Result) scheduler.Result {
		if stalled {
			return scheduler.Result{}
		}
		result := pass()
		if result.Plan != nil && s.left.Add(-1) == 0 {
			stalled = true
			close(s.stalled)
		}
		return result
	}
}

func TestRetrySurvivesARestartInMidReset(t *testing.T) {
	testenv.Slow(t)
	const tasks = 4 * limits.PlanRows
	for name, test := range map[string]struct{ beforeRetry, beforeRestart func(*servertest.Cluster) }{
		"from the log":     {},
		"from a snapshot":  {beforeRestart: compact},
		"from the archive": {beforeRetry: (*servertest.Cluster).Collect},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c := startIn(t, dir)
			c.Register()
			id := c.Submit(servertest.FanOut("name: target", tasks)).ID
			c.Finish("target", c.Fail)
			if test.beforeRetry != nil {
				test.beforeRetry(c)
			}
			settle(c)
			must(t, c.Shutdown())

			// The first plan records the retry, and the second begins the reset.
			brake := &stall{stalled: make(chan struct{})}
			brake.left.Store(2)
			c = servertest.Start(t, configIn(t, dir).WithHook(brake.hook))
			request := msg.RetryRequest{ObjectRequest: servertest.Object("target")}
			request.RequestID = "once"
			servertest.Call(c, transport.WorkflowRetry, request)
			<-brake.stalled
			must(t, c.Raft().Barrier(0).Error())
			if test.beforeRestart != nil {
				test.beforeRestart(c)
			}
			must(t, c.Shutdown())
			if header := c.View().Workflow(id); header.Phase != structs.PhaseRunning || header.Resetting == 0 {
				t.Fatalf("the server did not stop in mid-reset: %+v", header)
			}

			c = startIn(t, dir)
			servertest.Call(c, transport.WorkflowRetry, request)
			header, ran := c.Finish("target", c.End)
			if header.ID != id || header.Phase != structs.PhaseSucceeded || header.Retries != 1 || header.Resetting != 0 || ran != tasks+1 {
				t.Errorf("%d tasks ran, and left %+v", ran, header)
			}
			if breaches := servertest.Call(c, transport.OperatorCheck, msg.QueryOptions{}).Breaches; len(breaches) > 0 {
				t.Error(breaches)
			}
		})
	}
}

// settle waits until no work is left over for a later plan.
func settle(c *servertest.Cluster) {
	for options := (msg.QueryOptions{}); ; {
		options.Index = servertest.Call(c, transport.OperatorCheck, options).Index
		if c.View().CursorAfter(0) == nil {
			return
		}
	}
}
