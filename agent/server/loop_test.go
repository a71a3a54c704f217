package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// turnstile counts passes and, while it is closed, holds each until it is admitted.
type turnstile struct {
	passes, schedulers atomic.Int64
	closed, held       atomic.Bool
	admitted           chan struct{}
	// spoil, if set, is applied to the next pass's result.
	spoil atomic.Pointer[func(*scheduler.Result)]
}

func newTurnstile() *turnstile { return &turnstile{admitted: make(chan struct{})} }

func (g *turnstile) hook() server.PassHook {
	g.schedulers.Add(1)
	return func(_ []msg.Write, _ structs.Time, pass func() scheduler.Result) scheduler.Result {
		if g.closed.Load() {
			g.held.Store(true)
			<-g.admitted
		}
		g.passes.Add(1)
		result := pass()
		if spoil := g.spoil.Swap(nil); spoil != nil {
			(*spoil)(&result)
		}
		return result
	}
}

func (g *turnstile) waiting() bool {
	synctest.Wait()
	return g.held.Load()
}

func (g *turnstile) admit() {
	g.held.Store(false)
	g.admitted <- struct{}{}
}

func (g *turnstile) close() {
	synctest.Wait()
	g.closed.Store(true)
}

func (g *turnstile) open() {
	g.closed.Store(false)
	if g.waiting() {
		g.admit()
	}
}

func startWithTurnstile(t *testing.T) (*servertest.Cluster, *turnstile) {
	turns := newTurnstile()
	c := servertest.Start(t, servertest.Config(t).WithHook(turns.hook))
	c.Register()
	synctest.Wait()
	return c, turns
}

func applyEvent(name string) msg.Write {
	return msg.Write{Event: msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{{Namespace: "default", Name: name}}}}
}

func TestSoleVoterLeadsWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		servertest.Start(t, servertest.Config(t))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("it waited %v for a timer", waited)
		}
	})
}

func TestLoopSleepsUntilAWriteOrATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, turns := startWithTurnstile(t)
		passes := turns.passes.Load()
		time.Sleep(10 * time.Minute)
		if idle := turns.passes.Load() - passes; idle != 0 {
			t.Errorf("%d passes with nothing to do", idle)
		}

		c.Submit(servertest.FanOut("name: target", 1) + "  activeDeadlineSeconds: 200\n")
		synctest.Wait()
		start, passes := time.Now(), turns.passes.Load()
		got := <-parkAtPresent(c, reads["feed"])
		if orders := got.reply.(*msg.FeedReply).Allocations; len(orders) != 1 || !orders[0].Stop || time.Since(start) != 200*time.Second {
			t.Errorf("after %v the node is told %+v", time.Since(start), orders)
		}
		if used := turns.passes.Load() - passes; used != 1 {
			t.Errorf("one timer took %d passes", used)
		}
	})
}

func TestFullInboxRefusesUsersButNotNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, turns := startWithTurnstile(t)
		c.Submit(servertest.FanOut("name: target", 1))
		live := c.Live()
		turns.close()
		passes := turns.passes.Load()

		var writers sync.WaitGroup
		for i := range limits.InboxWrites.Max {
			writers.Go(func() {
				name := fmt.Sprint("map-", i)
				if outcomes, err := c.Write(t.Context(), applyEvent(name)); err != nil || outcomes[0].Objects[0].Name != name {
					t.Errorf("the write of %s was answered with %+v, %v", name, outcomes, err)
				}
			})
		}
		synctest.Wait()
		if _, err := c.Write(t.Context(), applyEvent("extra")); msg.CodeOf(err) != msg.CodeOverloaded || !strings.Contains(err.Error(), "inbox-writes") {
			t.Errorf("a write too many gave %v", err)
		}
		writers.Go(func() { c.End(live...) })
		turns.open()
		writers.Wait()

		if used := turns.passes.Load() - passes; used < 2 || used > 2*int64(limits.InboxWrites.Max/limits.PlanRows) {
			t.Errorf("the writes took %d passes", used)
		}
		if _, err := c.Write(t.Context(), applyEvent("extra")); err != nil {
			t.Errorf("the emptied inbox gave %v", err)
		}
	})
}

func TestLongReportIsAnsweredOnceAllIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		c.Submit(servertest.FanOut("name: target", 3*limits.PlanRows))
		synctest.Wait()
		live := c.Live()
		c.End(live...)
		view := c.View()
		for _, a := range live {
			if view.Allocation(a.Node, a.ID) != nil {
				t.Fatalf("of %d allocations, %v is still live", len(live), a.ID)
			}
		}
	})
}

func TestFailedPassChangesNothingAndRenewsTheScheduler(t *testing.T) {
	for code, spoil := range map[msg.Code]func(*scheduler.Result){
		msg.CodeUnavailable: func(r *scheduler.Result) { r.Plan.Follows-- },
		msg.CodeInternal:    func(*scheduler.Result) { panic("a bug") },
	} {
		synctest.Test(t, func(t *testing.T) {
			c, turns := startWithTurnstile(t)
			turns.spoil.Store(&spoil)
			if _, err := c.Write(t.Context(), applyEvent("lost")); err == nil || msg.CodeOf(err) != code {
				t.Errorf("got %v, want %s", err, code)
			}
			synctest.Wait()
			apply(c, "kept", "")
			if c.View().ConfigMap("default", "lost") != nil || turns.schedulers.Load() != 2 {
				t.Errorf("%d schedulers; lost: %v", turns.schedulers.Load(), c.View().ConfigMap("default", "lost"))
			}
		})
	}
}

func TestAbandonedWriteHasAnUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, turns := startWithTurnstile(t)
		turns.close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := c.Write(ctx, applyEvent("late")); msg.CodeOf(err) != msg.CodeOutcomeUnknown {
			t.Errorf("got %v", err)
		}
		turns.open()
	})
}

func TestShutdownRefusesWhatItHasNotBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, turns := startWithTurnstile(t)
		turns.close()
		write := func(name string) <-chan error {
			written := make(chan error, 1)
			go func() {
				_, err := c.Write(t.Context(), applyEvent(name))
				written <- err
			}()
			synctest.Wait()
			return written
		}
		begun, queued := write("begun"), write("queued")
		go func() { must(t, c.Shutdown()) }()
		turns.open()
		if first, second := <-begun, <-queued; first != nil || msg.CodeOf(second) != msg.CodeUnavailable {
			t.Errorf("got %v and %v", first, second)
		}
		<-c.Done()
		synctest.Wait()
	})
}

func TestUnreadableEntryStopsTheServer(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir)
	must(t, c.Raft().Apply([]byte{fsm.FormatVersion + 1, 0, 0, 0, 0}, 0).Error())
	<-c.Done()
	request := servertest.File(servertest.FanOut("name: target", 1))
	if _, err := transport.WorkflowSubmit.Call(t.Context(), c.Methods(), &request); msg.CodeOf(err) != msg.CodeUnavailable {
		t.Errorf("a write gave %v", err)
	}
	if err := c.Err(); err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("the fault is %v", err)
	}
	must(t, c.Shutdown())
	expectRefusal(t, dir, "newer version")
}
