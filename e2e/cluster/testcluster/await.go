package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

const (
	// tryTimeout bounds one try of a wait. probeTimeout bounds one question to an agent that may be partitioned.
	tryTimeout, probeTimeout = 30 * time.Second, time.Second
	// tryPause separates the tries, so that they leave the CPU to the agents.
	tryPause = 30 * time.Millisecond
)

// Await repeats try until it returns nil. If it times out, or an agent crashes, it fails the test and logs the last error.
func (c *Cluster) Await(what string, try func(context.Context) error) {
	c.t.Helper()
	var last error
	defer func() {
		if last != nil {
			c.t.Logf("the last try: %v", last)
		}
	}()
	harness.Until(c.t, what, func() bool {
		if last != nil {
			time.Sleep(tryPause)
		}
		c.mustNotHaveCrashed()
		ctx, cancel := context.WithTimeout(c.t.Context(), tryTimeout)
		defer cancel()
		last = try(ctx)
		return last == nil
	})
}

func (c *Cluster) mustNotHaveCrashed() {
	c.t.Helper()
	for _, m := range c.Members() {
		harness.Must(c.t, m.crash())
	}
}

// Leader waits until a server that is not in except says that it leads, and returns it.
func (c *Cluster) Leader(except ...*Member) (leader *Member) {
	c.t.Helper()
	c.Await("a server leads", func(ctx context.Context) error {
		for _, m := range Except(c.Servers, except...) {
			if m.leads(ctx) {
				leader = m
				return nil
			}
		}
		return errors.New("none does")
	})
	return leader
}

func (m *Member) leads(ctx context.Context) bool {
	if m.process == nil || m.frozen {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address, err := m.API.Leader(ctx)
	return err == nil && address == m.rpcProxy
}

// AwaitHealthy waits until every server is a healthy voter, Raft has no other member, and every client is ready.
func (c *Cluster) AwaitHealthy() {
	c.t.Helper()
	c.AwaitServers()
	for _, m := range c.Clients {
		c.AwaitNode(m, api.NodeReady)
		c.Await(m.Name+" is healthy", m.API.Health)
	}
}

// AwaitServers is the servers' part of AwaitHealthy.
func (c *Cluster) AwaitServers() {
	c.t.Helper()
	c.Await("all servers are healthy voters", func(ctx context.Context) error {
		peers, _, err := c.API.Peers(ctx, api.Query{})
		unfit := func(s api.Server) bool { return !s.Healthy || s.Role != api.RoleLeader && s.Role != api.RoleVoter }
		if err == nil && (len(peers) != len(c.Servers) || slices.ContainsFunc(peers, unfit)) {
			return fmt.Errorf("they are %+v", peers)
		}
		return err
	})
}

// AwaitNode waits until the servers report one of the statuses for a client.
func (c *Cluster) AwaitNode(m *Member, statuses ...string) {
	c.t.Helper()
	c.Await(fmt.Sprint(m.Name, " is ", statuses), func(ctx context.Context) error {
		nodes, _, err := c.API.Nodes(ctx, api.ListOptions{})
		if err == nil && !slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Name == m.Name && slices.Contains(statuses, n.Status) }) {
			return fmt.Errorf("the nodes are %+v", nodes)
		}
		return err
	})
}

// Write sets the value of a ConfigMap, and retries until that succeeds.
func (c *Cluster) Write(name, value string) {
	c.t.Helper()
	c.Await("a write succeeds", func(ctx context.Context) error { return Put(ctx, c.API, name, value) })
}

// Key is the key of the one entry that Put writes.
const Key = "value"

// Put makes one call that sets the value of a ConfigMap with a single entry.
func Put(ctx context.Context, client *api.Client, name, value string) error {
	file := fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {%q: %q}}`, name, Key, value)
	_, err := client.Apply(ctx, []byte(file), api.ApplyOptions{})
	return err
}
