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
	// tryPatience bounds one try of a wait, and glance one question to an agent that may be cut off.
	tryPatience, glance = 30 * time.Second, time.Second
	// tryPause keeps a wait's requests from taking the machine that the agents need.
	tryPause = 30 * time.Millisecond
)

// Await repeats try until it returns nil. If it gives up, it says what the last try found.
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
		ctx, cancel := context.WithTimeout(c.t.Context(), tryPatience)
		defer cancel()
		last = try(ctx)
		return last == nil
	})
}

func (c *Cluster) mustNotHaveCrashed() {
	c.t.Helper()
	for _, m := range c.Members() {
		if m.process != nil && m.process.Exited() {
			c.t.Fatalf("%s has exited by itself", m.Name)
		}
	}
}

// Leader waits until a server other than some says that it leads, and returns it.
func (c *Cluster) Leader(except ...*Member) (leader *Member) {
	c.t.Helper()
	c.Await("a server leads", func(ctx context.Context) error {
		for _, m := range Except(c.Servers, except...) {
			if m.process != nil && !m.frozen && m.leads(ctx) {
				leader = m
				return nil
			}
		}
		return errors.New("none does")
	})
	return leader
}

func (m *Member) leads(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	address, err := m.API.Leader(ctx)
	return err == nil && address == m.rpcProxy
}

// AwaitHealthy waits until every server is a voter that has caught up, no other is in Raft, and every client is ready.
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

// AwaitNode waits until the servers give a client one of the statuses.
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

// Write sets the one value of a ConfigMap, however many tries that takes.
func (c *Cluster) Write(name, value string) {
	c.t.Helper()
	c.Await("a write succeeds", func(ctx context.Context) error { return Put(ctx, c.API, name, value) })
}

// Key is that of the one value which Put writes.
const Key = "value"

// Put makes one call to set the one value of a ConfigMap.
func Put(ctx context.Context, client *api.Client, name, value string) error {
	file := fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {%q: %q}}`, name, Key, value)
	_, err := client.Apply(ctx, []byte(file), api.ApplyOptions{})
	return err
}
