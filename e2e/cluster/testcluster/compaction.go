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
	// batchEntries is how many entries a leader may have read ahead for an absent follower. It can send those after it has dropped them.
	batchEntries = 64
	// paddingBytes is the size of the writes that trigger a snapshot.
	paddingBytes = 512 << 10
)

// LastEntry returns the number of the last entry in a server's Raft log, committed or not.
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

// Snapshot returns the entry at which a server has its newest snapshot, or zero.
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

// CheckpointBytes returns the size of the history that comes with a server's largest snapshot.
func (m *Member) CheckpointBytes() (most int64) {
	checkpoints, _ := filepath.Glob(filepath.Join(m.DataDir, "server", "snapshots", "*[0-9]", "history"))
	for _, checkpoint := range checkpoints {
		var size int64
		files, _ := os.ReadDir(checkpoint) // The next snapshot may have removed it.
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				size += info.Size()
			}
		}
		most = max(most, size)
	}
	return most
}

// SnapshotsReceived counts the snapshots that leaders have sent to a server, across its restarts.
func (m *Member) SnapshotsReceived() int { return m.Logged("Installed remote snapshot") }

// Logged counts how often a text is in a member's log, across its restarts.
func (m *Member) Logged(text string) int { return strings.Count(strings.Join(m.logLines(), ""), text) }

// CompactPast writes until each of the servers has dropped the entry from its log. A server that lacks the entry then needs a snapshot.
func (c *Cluster) CompactPast(entry uint64, servers ...*Member) {
	c.t.Helper()
	client, target := c.ClientFor(0, servers...), entry+batchEntries+trailingEntries+1
	for reached := servers[0].LastEntry(); reached < target; reached = servers[0].LastEntry() {
		// Half of the gap is enough for one round, since the workload writes entries too.
		for range (target-reached)/2 + 1 {
			c.writePadding(client, 0)
		}
	}
	c.SnapshotAt(target, servers...)
}

// SnapshotAt writes until each of the servers has a snapshot at or after the entry.
func (c *Cluster) SnapshotAt(entry uint64, servers ...*Member) {
	c.t.Helper()
	client := c.ClientFor(0, servers...)
	c.Await("the servers take snapshots", func(context.Context) error {
		if at := slices.IndexFunc(servers, func(m *Member) bool { return m.Snapshot() < entry }); at >= 0 {
			c.writePadding(client, paddingBytes)
			return fmt.Errorf("%s has one at entry %d", servers[at], servers[at].Snapshot())
		}
		return nil
	})
	c.writePadding(client, 0)
}

// writePadding commits one entry with size bytes of padding.
func (c *Cluster) writePadding(client *api.Client, size int) {
	c.t.Helper()
	value := strconv.FormatInt(time.Now().UnixNano(), 10) + strings.Repeat("x", size)
	c.Await("a write succeeds", func(ctx context.Context) error { return Put(ctx, client, "padding", value) })
}
