package client

import (
	"context"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/rpc/transport"
)

// serveArtifacts answers the servers' reads, and relays the supervisor's until ctx ends. The channel is closed after that.
func (c *Client) serveArtifacts(ctx context.Context) <-chan struct{} {
	store := artifact.Open(c.options.Dir)
	transport.ClientArtifact.Handle(&c.methods, store.Read)
	node, done := c.node.ID, make(chan struct{})
	go func() {
		defer close(done)
		// A full disk may have no room for the socket, and must leave the node up.
		trouble := c.newTrouble("cannot fetch artifacts from other nodes or from git")
		for {
			err := store.Relay(ctx, node, c.servers)
			if ctx.Err() != nil {
				return
			}
			trouble.endure(ctx, err)
		}
	}()
	return done
}
