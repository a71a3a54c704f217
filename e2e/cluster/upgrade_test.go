package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

const (
	password = "correct-horse-battery"
	secret   = "{kind: Secret, metadata: {name: db}, stringData: {password: " + password + "}}"
	// usesSecret writes the Secret's value to a file, and prints it.
	usesSecret = `{metadata: {generateName: uses-}, spec: {entrypoint: main, templates: [{name: main, container: {
  command: [sh, -c, 'echo "$P" | tee -a $DIR/seen'], env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]}}]}}`
)

func TestABusyClusterRollsFromTheFirstRelease(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{Secured: true, FirstRelease: true, MaxTasks: 4})
	c.Run(0, "apply", c.File("secret.yaml", secret))
	c.Run(0, "submit", c.File("uses.yaml", usesSecret), "--wait")
	// This keeps a node from ever being idle.
	gate := c.Gate("gate")
	c.Run(0, "submit", c.File("long.yaml", workflow("long", "echo before | tee -a $DIR/long; read -r _ < $DIR/gate; echo after")))
	c.AwaitLines("long", 1)
	writes := writeSteadily(t, c)

	// One client goes before the servers, and one after them.
	leader := c.Leader()
	for _, m := range append([]*testcluster.Member{c.Clients[0], leader}, testcluster.Except(c.Members(), c.Clients[0], leader)...) {
		m.Stop()
		writes.awaitMore()
		m.Upgrade()
		c.AwaitHealthy()
		if m == leader {
			// While it is the only new server it must not write, since that would stop the other two.
			// A transfer to it must return, whichever agent takes it and however it races with the change of leader.
			for _, asked := range c.Servers {
				c.AwaitServers()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				if _, err := asked.API.TransferLeadership(ctx, m.Name, api.WriteOptions{}); ctx.Err() != nil {
					t.Fatalf("the leadership went to and fro: %v", err)
				}
				cancel()
				c.Leader(m)
			}
			writes.awaitMore()
			m.Run(0, "server", "members").Prints("format 2  format 1").Prints("73705b3", "format 1  format 1")
		}
		w.AwaitProgress()
	}
	writes.stop()

	awaitServers(c, "have migrated and encrypted their data", func(s api.Server) bool { return s.DataFormat == 2 && !s.Migrating && s.Encrypted })
	c.Run(0, "operator", "snapshot", "save", "backup")
	expectNowhere(t, password, filepath.Join(c.Dir, "backup"))
	c.Run(0, "submit", "uses.yaml", "--log").Prints("***").Lacks(password)
	if seen := c.Lines("seen"); !slices.Equal(seen, []string{password, password}) {
		t.Errorf("the tasks got %q", seen)
	}

	gate.Pass(1)
	c.Run(0, "wait", "long")
	c.Run(0, "logs", "long").Prints("before", "after")
	if starts := len(c.Lines("long")); starts != 1 {
		t.Errorf("the long task started %d times", starts)
	}
	for _, m := range c.Clients {
		awaitNodeThat(c, m, "has only a new supervisor", func(n api.Node) bool { return len(n.Supervisors) == 1 && n.Supervisors[0].Version == n.Version })
	}
	assertErrorsOnly(t, w.Audit())
	for _, m := range c.Servers {
		m.Stop()
		expectNowhere(t, password, m.DataDir)
	}
}

func TestAnOldServerStopsAtTheNewFormatAndCatchesUpOnceUpgraded(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true})
	old := c.Leader()
	upgraded := testcluster.Except(c.Servers, old)
	for _, m := range upgraded {
		m.Stop()
		m.Upgrade()
		c.AwaitHealthy()
	}
	// The old leader may stop before it has answered.
	_, _ = upgraded[0].API.TransferLeadership(t.Context(), upgraded[0].Name, api.WriteOptions{})
	if said := old.AwaitFailure(); !strings.Contains(said, "written by a newer version of Weir") {
		t.Errorf("the old server said %q", said)
	}
	c.Write("meanwhile", "kept")
	old.Upgrade()
	c.AwaitHealthy()
	awaitServers(c, "have migrated", func(s api.Server) bool { return s.DataFormat == 2 && !s.Migrating && !s.Encrypted })
}

// Encrypting cuts the log, so the old server is sent a snapshot, which it refuses without stopping.
func TestAnOldServerThatMissedTheNewFormatIsNotHealthy(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Secured: true, FirstRelease: true})
	c.Run(0, "apply", c.File("secret.yaml", secret))
	old := c.Servers[0]
	old.Stop()
	for _, m := range c.Servers[1:] {
		m.Stop()
		m.Upgrade()
	}
	awaitServers(c, "that are new have encrypted their data", func(s api.Server) bool { return s.Format < 2 || s.Encrypted })

	old.Start()
	c.Await("the old server hears from the leader", old.API.Health)
	awaitServers(c, "are healthy only if new", func(s api.Server) bool { return s.DataFormat != 0 && s.Healthy == (s.Name != old.Name) })
	c.Run(1, "operator", "raft", "transfer", old.Name).Says("not a healthy voter")

	c.Await("the old server has refused a snapshot", func(context.Context) error {
		if old.Logged("written by a newer version of Weir") == 0 {
			return errors.New("it has not logged that it needs an upgrade")
		}
		return nil
	})
	harness.Until(t, "the leader sends it no more", func() bool { return c.Leader(old).Logged("is sent none until it is upgraded") > 0 })

	old.Stop()
	old.Upgrade()
	awaitServers(c, "are healthy and encrypted", func(s api.Server) bool { return s.Healthy && s.Encrypted })
	old.Stop()
	expectNowhere(t, password, old.DataDir)
}

// Only the new server can win this election, since the old one that is left lacks entries.
func TestANewServerWithTheLongestLogHandsOverToAnOldOne(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true})
	followers := testcluster.Except(c.Servers, c.Leader())
	upgraded, behind := followers[0], followers[1]
	upgraded.Stop()
	upgraded.Upgrade()
	c.AwaitHealthy()
	c.Isolate(network.Drop, behind)
	c.Write("missed", "kept")
	c.Leader(followers...).Kill()
	c.Heal()

	c.Write("later", "kept")
	if leader := c.Leader(); leader != behind {
		t.Errorf("%s leads", leader)
	}
	behind.Run(0, "configmap", "get", "missed", "-o", "json").Prints("kept")
}

func awaitServers(c *testcluster.Cluster, what string, holds func(api.Server) bool) {
	c.Await("the servers "+what, func(ctx context.Context) error {
		servers, _, err := c.API.Peers(ctx, api.Query{})
		if err == nil && slices.ContainsFunc(servers, func(s api.Server) bool { return !holds(s) }) {
			return fmt.Errorf("they are %+v", servers)
		}
		return err
	})
}

// expectNowhere checks that no file at or below a path has a text, in clear or in gzip.
func expectNowhere(t *testing.T, text, path string) {
	t.Helper()
	err := filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if packed, notGzip := gzip.NewReader(bytes.NewReader(data)); notGzip == nil {
			data, err = io.ReadAll(packed)
		}
		if bytes.Contains(data, []byte(text)) {
			t.Errorf("%s has %q", path, text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
