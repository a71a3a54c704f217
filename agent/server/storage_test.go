package server_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// configIn has a real port, which is another one each time.
func configIn(t *testing.T, dir string) server.Config {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	config := servertest.Config(t)
	config.DataDir, config.Listener = dir, listener
	return config
}

func startIn(t *testing.T, dir string) *servertest.Cluster {
	return servertest.Start(t, configIn(t, dir))
}

func expectRefusal(t *testing.T, dir, want string) {
	t.Helper()
	s, err := server.Start(configIn(t, dir))
	if err == nil {
		err = s.AwaitLeader(t.Context())
		must(t, s.Shutdown())
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func digest(c *servertest.Cluster) string {
	digest, err := fsm.Digest(c.View())
	must(c.T, err)
	return digest
}

// compact takes a snapshot, and keeps only the last entry of the log before it.
func compact(c *servertest.Cluster) { must(c.T, c.Compact()) }

func TestRestartKeepsEverything(t *testing.T) {
	for name, midway := range map[string]func(*servertest.Cluster){"from the log": func(*servertest.Cluster) {}, "from a snapshot": compact} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c := startIn(t, dir)
			c.Register()
			request := servertest.File(servertest.FanOut("generateName: again-", 2))
			request.RequestID = "once"
			first := servertest.Call(c, transport.WorkflowSubmit, request).Workflow.Header
			midway(c)
			c.End(c.Live()[0])
			want := digest(c)
			must(t, c.Shutdown())

			c = startIn(t, dir)
			if digest(c) != want {
				t.Fatal("the state differs after a restart")
			}
			if members := c.Raft().GetConfiguration().Configuration().Servers; len(members) != 1 || string(members[0].Address) != c.Addr() {
				t.Errorf("at %s, the configuration is %v", c.Addr(), members)
			}
			if again := servertest.Call(c, transport.WorkflowSubmit, request).Workflow.Header; again.UID != first.UID || digest(c) != want {
				t.Errorf("a repeated request made %s after %s", again.Name, first.Name)
			}
			c.End(c.Live()...)
			c.End(c.Live()...)
			if phase := c.View().Workflow(first.ID).Phase; phase != structs.PhaseSucceeded {
				t.Errorf("the workflow is %s", phase)
			}
		})
	}
}

func TestDamagedDataIsRefused(t *testing.T) {
	only := func(t *testing.T, dir, pattern string) string {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		if len(paths) != 1 {
			t.Fatalf("%s matches %v", pattern, paths)
		}
		return paths[0]
	}
	half := func(data []byte) []byte { return data[:len(data)/2] }
	flip := func(data []byte) []byte {
		data[len(data)/2] ^= 1
		return data
	}
	for name, test := range map[string]struct {
		file   string
		damage func([]byte) []byte
		want   string
	}{
		"truncated snapshot": {"snapshots/*/state.bin", half, "state.bin is damaged"},
		"corrupt snapshot":   {"snapshots/*/state.bin", flip, "state.bin is damaged"},
		"truncated metadata": {"snapshots/*/meta.json", half, "meta.json is damaged"},
		"emptied log":        {"raft.db", func([]byte) []byte { return nil }, "missing or empty"},
		"truncated log":      {"raft.db", func(data []byte) []byte { return data[:3*os.Getpagesize()] }, "raft.db is damaged"},
		"overwritten log":    {"raft.db", func(data []byte) []byte { return make([]byte, len(data)) }, "raft.db is damaged"},
		"corrupt entry": {"raft.db", func(data []byte) []byte {
			return []byte(strings.ReplaceAll(string(data), "after the snapshot", "AFTER the snapshot"))
		}, "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c := startIn(t, dir)
			apply(c, "a", "before the snapshot")
			compact(c)
			apply(c, "a", "after the snapshot")
			must(t, c.Shutdown())

			path := only(t, dir, test.file)
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, test.damage(data), 0o600))
			expectRefusal(t, dir, test.want)
		})
	}
}

func TestAnotherServersDataIsRefused(t *testing.T) {
	dir := t.TempDir()
	config := configIn(t, dir)
	config.ID = "another"
	must(t, servertest.Start(t, config).Shutdown())
	expectRefusal(t, dir, "belongs to another server")
}

func TestStartClearsUpAfterACrash(t *testing.T) {
	dir := t.TempDir()
	unfinished := filepath.Join(dir, "snapshots", "2-9-1.tmp")
	// Founding a cluster writes its term first, and its entry second.
	must(t, server.SetTerm(dir, 1))
	must(t, os.MkdirAll(unfinished, 0o700))

	apply(startIn(t, dir), "a", "")
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("the unfinished snapshot is still there")
	}
}

func TestLogStaysBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		const writes = 3000
		for i := range writes {
			row := &structs.ConfigMap{Namespace: "default", Name: "a", Data: map[string]string{"key": fmt.Sprintf("%8000d", i)}}
			_, err := c.Write(t.Context(), msg.Write{Event: msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{row}}})
			must(t, err)
		}
		synctest.Wait()
		first, err := c.FirstEntry()
		if kept := c.Raft().LastIndex() - first; err != nil || kept > 2*writes/3 {
			t.Errorf("the log keeps %d of %d entries: %v", kept, writes, err)
		}
	})
}

func TestPortDropsStrangers(t *testing.T) {
	c := startIn(t, t.TempDir())
	dial := func(first string) net.Conn {
		conn, err := net.Dial("tcp", c.Addr())
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, first)
		must(t, err)
		return conn
	}
	silent := dial("")
	if n, err := dial("GET / HTTP/1.1\r\n").Read(make([]byte, 1)); n != 0 || err == nil {
		t.Errorf("a stranger was answered: %d, %v", n, err)
	}

	must(t, c.Shutdown())
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("a silent connection outlived the server")
	}
}

func TestAServerThatHasLostItsLogHasAnotherID(t *testing.T) {
	dir := t.TempDir()
	idOfRun := func() string {
		config := configIn(t, dir)
		config.ID = ""
		c := servertest.Start(t, config)
		defer func() { must(t, c.Shutdown()) }()
		return c.Status().ID
	}
	first, second := idOfRun(), idOfRun()
	must(t, os.Remove(filepath.Join(dir, "raft.db")))
	expectRefusal(t, dir, "raft.db is damaged: it is missing")
	must(t, os.RemoveAll(dir))
	if third := idOfRun(); first == "" || second != first || third == first {
		t.Errorf("the IDs were %q, %q and %q", first, second, third)
	}
}

func TestALogThatEndsBeforeWhatWasAppliedIsDamaged(t *testing.T) {
	dir := t.TempDir()
	s, err := raftstore.Open(dir, hclog.NewNullLogger())
	must(t, err)
	must(t, s.Logs.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogNoop}))
	s.SaveApplied(2)
	must(t, s.Close())
	expectRefusal(t, dir, "is damaged: it lacks entry 2; move the folder "+dir+" aside")
}
