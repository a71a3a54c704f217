package client

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// patience bounds each step of a shutdown that waits on the servers or the supervisor.
const patience = 1500 * time.Millisecond

// Shutdown ends the client. Its tasks run on for the next agent to find, unless stopTasks is set or the node is
// ephemeral. With stopTasks the node leaves, and its tasks get SIGTERM, then SIGKILL after a short grace or as soon as
// ctx ends. Their ends are reported, or kept for the next agent if the servers do not answer. Later calls do nothing.
func (c *Client) Shutdown(ctx context.Context, stopTasks bool) (err error) {
	c.shutdown.Do(func() {
		c.quit()
		s := <-c.last
		if s == nil {
			return
		}
		defer s.close()
		if stopTasks {
			s.leave(ctx)
			err = s.drain(ctx)
		}
		s.conn.Detach()
		s.await(s.broken)
		if stopTasks {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			s.conn.AwaitExit(ctx)
		}
	})
	return err
}

// leave comes before the tasks are stopped, so that their retries are not placed here.
func (s *session) leave(ctx context.Context) {
	s.following.Wait()
	if !isClosed(s.registered) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := transport.NodeLeave.Call(ctx, s.servers, &structs.LeaveRequest{Node: s.node.ID}); err != nil {
		s.logger.Warn("cannot tell the servers that the node is leaving", "error", err)
	}
}

func (s *session) drain(ctx context.Context) error {
	s.conn.Send(&supervisor.Orders{Drain: new(supervisor.DrainGrace)})
	select {
	case <-s.drained:
	case <-s.broken:
	case <-time.After(supervisor.DrainGrace):
	case <-ctx.Done():
		s.conn.Send(&supervisor.Orders{Drain: new(time.Duration(0))})
	}
	if !s.await(s.drained) {
		return errors.New("some tasks had not ended when the agent shut down")
	}
	if isClosed(s.registered) && !s.await(s.outbox.empty()) {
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
	return isClosed(event)
}
