package client

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// patience bounds each step of a shutdown that waits on the servers or the supervisor.
const patience = 1500 * time.Millisecond

// Shutdown ends the client, and tells the servers that the node is leaving. Under Config.KeepTasks its tasks run on.
// Otherwise they get SIGTERM, then SIGKILL after a short grace or as soon as ctx ends. Their ends are reported,
// or kept for the next agent if the servers do not answer. After Shutdown or Detach, neither does anything.
func (c *Client) Shutdown(ctx context.Context) (err error) {
	c.end(func(s *session) {
		left := s.leave(ctx)
		switch {
		case !c.keepTasks:
			err = s.drain(ctx)
		case left:
			s.await(s.outbox.empty())
		}
	})
	return err
}

// Detach ends the client without a word to the servers. Its tasks run on for the next agent, unless the node is ephemeral.
func (c *Client) Detach() { c.end(func(*session) {}) }

// end stops taking orders, calls last if there is a supervisor, and lets go of that.
func (c *Client) end(last func(*session)) {
	c.shutdown.Do(func() {
		defer c.health.set(errShutDown)
		c.quit()
		s := <-c.last
		if s == nil {
			return
		}
		defer s.close()
		s.following.Wait()
		c.health.set(errShutDown)
		last(s)
		idle := s.isIdle()
		s.conn.Detach()
		s.await(s.broken)
		if idle {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			s.conn.AwaitExit(ctx)
		}
	})
}

// isIdle reports whether the supervisor has no task to stay for.
func (s *session) isIdle() bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	running, answered := s.survey(ctx)
	return answered && len(running) == 0
}

// leave comes before the tasks are stopped, so that their retries are not placed here. It reports whether the servers heard.
func (s *session) leave(ctx context.Context) bool {
	if !chans.IsClosed(s.registered) {
		return false
	}
	_, err := callWithin(ctx, patience, transport.NodeLeave, s.servers, &msg.LeaveRequest{Node: s.node.ID})
	if err != nil {
		s.logger.Warn("cannot tell the servers that the node is leaving", "error", err)
	}
	return err == nil
}

func (s *session) drain(ctx context.Context) error {
	s.conn.Send(&proto.Orders{Drain: new(supervisor.DrainGrace)})
	select {
	case <-s.drained:
	case <-s.broken:
	case <-time.After(supervisor.DrainGrace):
	case <-ctx.Done():
		s.conn.Send(&proto.Orders{Drain: new(time.Duration(0))})
	}
	if !s.await(s.drained) {
		return errors.New("some tasks had not ended when the agent shut down")
	}
	if chans.IsClosed(s.registered) && !s.await(s.outbox.empty()) {
		s.logger.Warn("the servers have not heard how the last tasks ended")
	}
	return nil
}

// await waits a short while for an event that needs the supervisor, and reports whether it came.
func (s *session) await(event <-chan struct{}) bool {
	select {
	case <-event:
	case <-s.broken:
	case <-time.After(patience):
	}
	return chans.IsClosed(event)
}
