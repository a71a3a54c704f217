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

// stepTimeout bounds each step of a shutdown that waits for the servers or the supervisor.
const stepTimeout = 1500 * time.Millisecond

// Shutdown ends the client, and tells the servers that the node is leaving. Under Config.KeepTasks its tasks run on.
// Otherwise they get SIGTERM, then SIGKILL after a short grace or as soon as ctx ends. Their ends are reported,
// or kept for the next agent if the servers do not answer. After Shutdown or Detach, neither does anything.
func (c *Client) Shutdown(ctx context.Context) (err error) {
	c.end(func(s *session) {
		// The node leaves before its tasks are stopped, so that their retries are not placed on it.
		heard := s.leave(ctx)
		if heard {
			s.declineUnread(ctx)
		}
		if !c.keepTasks {
			err = s.drain(ctx)
		} else if heard {
			s.await(s.outbox.whenEmpty())
		}
	})
	return err
}

// Detach ends the client without telling the servers. Its tasks run on for the next agent, unless the node is ephemeral.
func (c *Client) Detach() { c.end(func(*session) {}) }

// end stops taking orders. If there is a supervisor, it then calls lastSteps and detaches from it.
func (c *Client) end(lastSteps func(*session)) {
	c.shutdown.Do(func() {
		defer c.health.set(errShutDown)
		defer c.closeInventory()
		c.cancel()
		c.mover.Close()
		c.loops.Wait()
		s := c.lastSession
		if s == nil {
			return
		}
		defer s.close()
		s.ordering.Wait()
		c.health.set(errShutDown)
		lastSteps(s)

		ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
		defer cancel()
		running, answered := s.survey(ctx)
		s.conn.Detach()
		s.await(s.broken)
		// A supervisor with no task exits now. If it is this process's child, it is waited for.
		if answered && len(running) == 0 && s.conn.Exited != nil {
			select {
			case <-s.conn.Exited:
			case <-time.After(stepTimeout):
			}
		}
	})
}

// leave tells the servers that the node is leaving, and reports whether they heard.
func (s *session) leave(ctx context.Context) bool {
	if !chans.IsClosed(s.registered) {
		return false
	}
	_, err := callWithin(ctx, stepTimeout, transport.NodeLeave, s.servers, &msg.LeaveRequest{Node: s.node.ID})
	if err != nil {
		s.logger.Warn("cannot tell the servers that the node is leaving", "error", err)
	}
	return err == nil
}

// drain ends all tasks, and waits a short while for the servers to hear of it.
func (s *session) drain(ctx context.Context) error {
	s.conn.Send(&proto.Orders{Drain: new(supervisor.DrainGrace)})
	select {
	case <-s.drained:
	case <-s.broken:
	case <-time.After(supervisor.DrainGrace):
	case <-ctx.Done():
		s.conn.Send(&proto.Orders{Drain: new(time.Duration(0))})
	}
	if drained := s.await(s.drained); !drained {
		return errors.New("some tasks had not ended when the agent shut down")
	}
	if !chans.IsClosed(s.registered) {
		return nil
	}
	if reported := s.await(s.outbox.whenEmpty()); !reported {
		s.logger.Warn("the servers have not heard how the last tasks ended")
	}
	return nil
}

// await waits a short while for an event that needs the supervisor, and reports whether it came.
func (s *session) await(event <-chan struct{}) bool {
	select {
	case <-event:
	case <-s.broken:
	case <-time.After(stepTimeout):
	}
	return chans.IsClosed(event)
}
