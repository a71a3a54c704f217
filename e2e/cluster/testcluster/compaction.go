package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
)

const (
	// trailingEntries is how many entries a server keeps behind its snapshot.
	trailingEntries = 1024
	// batchEntries is how many a leader may have read for a follower before it drops them, to send once that is back.
	batchEntries = 64
	// ballastBytes is the size of the writes that make a snapshot fall due.
	ballastBytes = 512 << 10
)

// LastEntry is the last of a server's Raft log, committed or not.
func (m *Member) LastEntry() (entry uint64) {
	m.cluster.t.Helper()
	m.cluster.Await(m.Name+" tells its last entry", func(ctx context.Context) error {
		servers, _, err := m.API.Servers(ctx, api.ServerListOptions{})
		at := slices.IndexFunc(servers, func(s api.Server) bool { return s.Name == m.Name && s.LastIndex > 0 })
		if at < 0 {
			return errors.Join(err, fmt.Errorf("the servers are %+v", servers))
		}
		entry = servers[at].LastIndex
		return nil
	})
	return entry
}

// Snapshot is the entry at which a server has its newest snapshot, or zero.
func (m *Member) Snapshot() (entry uint64) {
	snapshots, _ := os.ReadDir(filepath.Join(m.DataDir, "server", "snapshots")) // A new server has none.
	for _, snapshot := range snapshots {
		var term, index uint64
		if _, err := fmt.Sscanf(snapshot.Name(), "%d-%d-", &term, &index); err == nil && filepath.Ext(snapshot.Name()) != ".tmp" {
			entry = max(entry, index)
		}
	}
	return entry
}

// CompactPast writes until each of some servers has dropped an entry from its log. Whoever lacks it then needs a snapshot.
func (c *Cluster) CompactPast(entry uint64, servers ...*Member) {
	c.t.Helper()
	client, target := c.ClientFor(0, servers...), entry+batchEntries+trailingEntries+1
	for reached := servers[0].LastEntry(); reached < target; reached = servers[0].LastEntry() {
		// The workload's entries count too.
		for range (target-reached)/2 + 1 {
			c.writeBallast(client, 0)
		}
	}
	c.SnapshotAt(target, servers...)
}

// SnapshotAt writes until each of some servers has a snapshot at an entry or after it.
func (c *Cluster) SnapshotAt(entry uint64, servers ...*Member) {
	c.t.Helper()
	client := c.ClientFor(0, servers...)
	c.Await("the servers take snapshots", func(context.Context) error {
		if at := slices.IndexFunc(servers, func(m *Member) bool { return m.Snapshot() < entry }); at >= 0 {
			c.writeBallast(client, ballastBytes)
			return fmt.Errorf("%s has one at entry %d", servers[at], servers[at].Snapshot())
		}
		return nil
	})
	c.writeBallast(client, 0)
}

func (c *Cluster) writeBallast(client *api.Client, size int) {
	c.t.Helper()
	value := strconv.FormatInt(time.Now().UnixNano(), 10) + strings.Repeat("x", size)
	c.Await("a write succeeds", func(ctx context.Context) error { return Put(ctx, client, "ballast", value) })
}
