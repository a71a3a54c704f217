package server_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// smallDisk is a tmpfs, which lets a file be overwritten when it is full.
type smallDisk struct {
	t   *testing.T
	dir string
}

func (d smallDisk) leave(room int64) {
	path := filepath.Join(d.dir, "filler")
	if err := os.WriteFile(path, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v", err)
	}
	info, err := os.Stat(path)
	must(d.t, err)
	must(d.t, os.Truncate(path, info.Size()-room))
}

func (d smallDisk) free() { must(d.t, os.Remove(filepath.Join(d.dir, "filler"))) }

func TestAFullDiskLosesNothing(t *testing.T) {
	testenv.Slow(t)
	if !testenv.InOwnMounts(t) {
		return
	}
	mount := func(t *testing.T) smallDisk {
		dir := t.TempDir()
		testenv.MountDisk(t, dir, "24m")
		return smallDisk{t, dir}
	}

	// The journal is full before a megabyte, at which it would move to bolt.
	for file, room := range map[string]int64{"raft.journal": 0, "raft.db": 1400 << 10} {
		t.Run(file, func(t *testing.T) {
			disk := mount(t)
			onFullDisk(t, disk.dir, func(w *writer) {
				disk.leave(room)
				w.writeUntilRefused(msg.CodeUnavailable, file)
				term, entries := w.Raft().CurrentTerm(), w.Raft().LastIndex()
				for range 30 {
					w.writeUntilRefused(msg.CodeUnavailable, "nothing was changed")
				}
				w.expectAcknowledged()
				if w.Raft().CurrentTerm() != term || w.Raft().LastIndex() > entries+5 || w.Health() != nil {
					w.T.Errorf("it went from term %d and entry %d to %d and %d: %v", term, entries, w.Raft().CurrentTerm(), w.Raft().LastIndex(), w.Health())
				}
				disk.free()
			})
		})
	}

	t.Run("snapshot", func(t *testing.T) {
		disk := mount(t)
		onFullDisk(t, disk.dir, func(w *writer) {
			for range 10 {
				must(w.T, w.write())
			}
			for _, room := range []int64{0, 4 << 10, 8 << 10, 200 << 10} {
				disk.leave(room)
				err := w.Raft().Snapshot().Error()
				if left, _ := os.ReadDir(filepath.Join(disk.dir, "snapshots")); !strings.Contains(fmt.Sprint(err), "disk is full") || len(left) > 0 {
					w.T.Errorf("with %d bytes of room a snapshot gave %v, and left %v", room, err, left)
				}
			}
			must(w.T, w.write())
			disk.free()
			must(w.T, w.Raft().Snapshot().Error())
		})
	})

	t.Run("restore", func(t *testing.T) {
		disk := mount(t)
		onFullDisk(t, disk.dir, func(w *writer) {
			backup := servertest.Call(w.Cluster, transport.OperatorBackup, msg.QueryOptions{}).Data
			// A step's timer gives the leader a plan of its own, which it tries to write again and again.
			w.Submit(`{metadata: {name: nap}, spec: {entrypoint: a, templates: [{name: a, suspend: {duration: 10s}}]}}`)
			disk.leave(0)
			w.writeUntilRefused(msg.CodeUnavailable, "")
			// Small writes use up the room that the journal has kept.
			for i, err := 0, error(nil); err == nil; i++ {
				small := servertest.File(servertest.ConfigMap("small", fmt.Sprint(i)))
				err = errorOf(w.T.Context(), w.Methods(), transport.ObjectApply, msg.ApplyRequest{FileRequest: small})
			}
			for _, wait := range []time.Duration{0, 20 * time.Second} {
				<-time.After(wait)
				ctx, cancel := context.WithTimeout(w.T.Context(), time.Minute)
				expectError(w.T, errorOf(ctx, w.Methods(), transport.OperatorRestore, msg.RestoreRequest{Data: backup}), "the server's disk is full")
				cancel()
			}
			disk.free()
		})
	})

	t.Run("restore midway", func(t *testing.T) {
		large := servertest.New(t)
		addNoise(large)
		backup := servertest.Call(large, transport.OperatorBackup, msg.QueryOptions{}).Data
		must(t, large.Shutdown())
		disk := mount(t)
		var fillsMidway atomic.Bool
		config := configIn(t, disk.dir)
		config.Logger = hclog.New(&hclog.LoggerOptions{Output: t.Output(), Exclude: func(_ hclog.Level, message string, _ ...any) bool {
			if strings.HasPrefix(message, "restoring a backup") && fillsMidway.Swap(false) {
				disk.leave(int64(len(backup) / 4))
			}
			return false
		}})
		c := servertest.Start(t, config)
		short := servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data
		for _, test := range []struct {
			room   int
			midway bool
			want   string
		}{
			{len(backup) / 4, false, "cannot keep the backup on its disk"},
			{len(backup) * 3 / 4, false, "the restore needs"}, // The upload is stopped before it fills the disk.
			{len(backup) * 9 / 2, false, "the restore needs"},
			{len(backup) * 11 / 2, true, "nothing was changed: the server's disk is full"},
		} {
			disk.leave(int64(test.room))
			fillsMidway.Store(test.midway)
			expectError(t, streamRestore(c, backup, func(int) {}), test.want)
			if servertest.Call(c, transport.SchedulerGet, msg.QueryOptions{}).Paused {
				t.Fatal("the backup was restored")
			}
			disk.free()
		}
		must(t, streamRestore(c, short, func(int) {}))
		if hasParts(c) {
			t.Error("parts are left")
		}
	})

	t.Run("restart", func(t *testing.T) {
		disk := mount(t)
		onFullDisk(t, disk.dir, func(w *writer) {
			disk.leave(0)
			w.writeUntilRefused(msg.CodeUnavailable, "")
			must(w.T, w.Shutdown())
			disk.leave(0)
			if _, err := server.Start(w.config()); !strings.Contains(fmt.Sprint(err), "disk is full") || !strings.Contains(err.Error(), "make room") {
				w.T.Fatalf("a start gave %v", err)
			}
			disk.free()
			w.start()
		})
	})

	t.Run("cluster", func(t *testing.T) {
		var servers []*member
		disks := map[*member]smallDisk{}
		for i := range 3 {
			disk, config := mount(t), memberConfig(t, fmt.Sprint("s", i), 3, servers...)
			config.DataDir = disk.dir
			servers = append(servers, launch(t, config))
			disks[servers[i]] = disk
		}
		full := leaderOf(t, servers)
		until(t, "all are healthy", func() bool {
			return !slices.ContainsFunc(full.Membership().Members(t.Context()), func(m msg.Member) bool { return !m.Healthy })
		})
		disks[full].leave(0)
		w := &writer{Cluster: full.Cluster}
		until(t, "the others have taken more writes than the full disk could", func() bool {
			_ = w.write() // One may be cut off by the change of leader.
			return len(w.acknowledged) > 6
		})
		disks[full].free()
		until(t, "the server has caught up", func() bool { return digest(full.Cluster) == digest(leaderOf(t, servers).Cluster) })
		w.expectAcknowledged()
	})
}
