package move

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const upTo = 1_000_000

// mapsUsers is set in a process whose user has been given subordinate IDs.
var mapsUsers = os.Getenv(withIDs) != ""

const withIDs = "WEIR_TEST_SUBORDINATE_IDS"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is a sender and a receiver, with servers between them that only pass calls on.
type pair struct {
	t        testing.TB
	from, to *Mover
	reports  chan msg.MovedEvent
	calls    atomic.Int64
	// relay, if set, stands in for the sender's Send.
	relay func(context.Context, *msg.MoveRequest) (*msg.MoveReply, error)
}

func newPair(t testing.TB) *pair {
	p := &pair{t: t, reports: make(chan msg.MovedEvent, 100)}
	var servers transport.Mux
	transport.NodeMove.Handle(&servers, func(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
		p.calls.Add(1)
		r.UpTo = upTo
		if p.relay != nil {
			return p.relay(ctx, r)
		}
		return p.from.Send(ctx, r)
	})
	transport.NodeMoved.Handle(&servers, func(_ context.Context, e *msg.MovedEvent) (*msg.Empty, error) {
		if e.Done || e.Failure != "" {
			p.reports <- *e
		}
		return &msg.Empty{}, nil
	})
	start := func() *Mover {
		dir := t.TempDir()
		records, err := inventory.Open(dir, false, inventory.Unbounded)
		must(t, err)
		t.Cleanup(func() { _, _ = records.Close(), driver.Empty(dir) })
		return Start(Config{
			Dir: datadir.Slot{Root: dir}, Inventory: records, Servers: &servers, Logger: hclog.NewNullLogger(), AwaitListed: context.Context.Err,
			MapsUsers: func() bool { return mapsUsers },
		})
	}
	p.from, p.to = start(), start()
	t.Cleanup(func() {
		p.to.Close()
		p.from.Close()
	})
	return p
}

func restart(m *Mover) *Mover {
	m.Close()
	return Start(m.Config)
}

func (p *pair) copy(id structs.Index, ownClaims ...string) msg.MovedEvent {
	p.to.Receive(&msg.MoveOrder{ID: id, Claims: ownClaims})
	return <-p.reports
}

func (p *pair) mustCopy(id structs.Index, ownClaims ...string) msg.MovedEvent {
	p.t.Helper()
	report := p.copy(id, ownClaims...)
	if !report.Done {
		p.t.Fatal(report.Failure)
	}
	return report
}

func (p *pair) end(id structs.Index, switched bool) {
	confirmed := make(chan struct{}, 2)
	p.from.End(&structs.MoveEnd{ID: id, Discard: switched}, func() { confirmed <- struct{}{} })
	p.to.End(&structs.MoveEnd{ID: id, Discard: !switched}, func() { confirmed <- struct{}{} })
	<-confirmed
	<-confirmed
}

func write(t testing.TB, m *Mover, name, content string) string {
	path := filepath.Join(m.Dir.Root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

// files describes all that a node has inside its items, and its lists and records.
func files(t testing.TB, m *Mover) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(m.Dir.Root, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, m.Dir.Root+"/")
		if err != nil || path == m.Dir.Root || !strings.Contains(strings.TrimPrefix(name, "artifacts/"), "/") {
			return err
		}
		info, err := d.Info()
		must(t, err)
		var content []byte
		if info.Mode().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		stat := info.Sys().(*syscall.Stat_t)
		found[name] = fmt.Sprintf("%s %d:%d %d links %d %x %s", info.Mode(), stat.Uid, stat.Gid, stat.Nlink, info.ModTime().UnixNano(), sha256.Sum256(content), target)
		return nil
	}))
	records, err := m.Inventory.After(0, 100)
	must(t, err)
	for _, r := range records {
		found["record "+r.ID.String()] = fmt.Sprint(r.Namespace, r.Failed, r.Ended, r.Parts[inventory.Logs].Bytes > 0, r.Parts[inventory.Artifacts].Evicted != nil)
	}
	return found
}

func assertFiles(t *testing.T, m *Mover, want map[string]string) {
	t.Helper()
	if got := files(t, m); !maps.Equal(got, want) {
		t.Errorf("the node has\n%q\nand not\n%q", got, want)
	}
}

// furnish gives the sender one of everything.
func (p *pair) furnish() map[string]string {
	t, m := p.t, p.from
	write(t, m, "logs/10/0", "a log")
	write(t, m, "artifacts/held/10/aa", noise(3*msg.MoveChunkBytes))
	write(t, m, "artifacts/kept/11/bb", "kept")
	claim := filepath.Dir(write(t, m, "claims/10-0/empty", ""))
	program := write(t, m, "claims/10-0/bin/odd name\n", "#!/bin/sh")
	_ = os.Chown(program, 1234, 5678) // Only root can.
	must(t, os.Chmod(program, 0o750|fs.ModeSetuid))
	must(t, os.Chtimes(program, time.Time{}, time.Unix(1e9, 123)))
	must(t, os.Link(program, filepath.Join(claim, "again")))
	must(t, os.Symlink(write(t, m, "secret", "outside"), filepath.Join(claim, "out")))
	must(t, os.Symlink("../..", filepath.Join(claim, "up")))
	must(t, os.Chmod(filepath.Dir(program), 0o555))
	must(t, os.Chmod(claim, 0o555|fs.ModeSticky))
	evicted := inventory.Entry{ID: 12, Namespace: "b", Ended: 7}
	evicted.Parts[inventory.Artifacts].Evicted = &inventory.Eviction{At: 9}
	must(t, m.Inventory.Add(inventory.Entry{ID: 10, Namespace: "a", Failed: true, Ended: 5}, evicted))
	return files(t, m)
}

func TestAMoveCarriesEverythingAndLeavesOneCopy(t *testing.T) {
	p := newPair(t)
	want := p.furnish()
	if report := p.mustCopy(1); !report.Kept {
		t.Error("the report does not say that an artifact outlasts its workflow")
	}
	p.end(1, false)
	assertFiles(t, p.from, want)
	assertFiles(t, p.to, nil)

	p.mustCopy(2)
	later := write(t, p.from, "logs/"+strconv.Itoa(upTo+1)+"/0", "of a task after the undrain")
	p.end(2, true)
	must(t, os.Remove(later))
	must(t, os.Remove(filepath.Dir(later)))
	assertFiles(t, p.from, nil)
	assertFiles(t, p.to, want)
	if _, err := p.from.Send(t.Context(), &msg.MoveRequest{ID: 2}); err == nil {
		t.Error("a late request began the move again")
	}
}

func TestAMoveGoesOnAfterLostRepliesAndRestarts(t *testing.T) {
	p := newPair(t)
	want := p.furnish()
	p.relay = func(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
		reply, err := p.from.Send(ctx, r)
		switch p.calls.Load() {
		case 1:
			return nil, msg.Errorf(msg.CodeUnavailable, "the leader has changed")
		case 3:
			p.from = restart(p.from)
		}
		if p.calls.Load() > 4 && r.Skip == 0 {
			t.Error("the second stream sends the whole items again")
		}
		return reply, err
	}
	p.mustCopy(1)
	// The receiver restarts before the servers have its report, and is given the order again.
	p.relay, p.to = nil, restart(p.to)
	p.mustCopy(1)
	p.from, p.to = restart(p.from), restart(p.to)
	p.end(1, true)
	assertFiles(t, p.from, nil)
	assertFiles(t, p.to, want)
}

func TestOnlyALeftoverClaimIsReplaced(t *testing.T) {
	p := newPair(t)
	write(t, p.from, "claims/1-0/f", "true")
	write(t, p.from, "claims/2-0/f", "left over")
	write(t, p.to, "claims/1-0/f", "left over")
	write(t, p.to, "claims/2-0/f", "true")
	p.mustCopy(1, "2-0")
	for _, name := range []string{"1-0", "2-0"} {
		if got, _ := os.ReadFile(filepath.Join(p.to.Dir.Claims(), name, "f")); string(got) != "true" {
			t.Errorf("the claim %s has %q", name, got)
		}
	}
	p.end(1, false)
	if left := files(t, p.to); len(left) != 2 || left["claims/2-0/f"] == "" {
		t.Errorf("after an abort the receiver has %q", left)
	}
}

func TestASparseFileStaysSparse(t *testing.T) {
	p := newPair(t)
	const size = 16 << 20
	must(t, os.Truncate(write(t, p.from, "claims/1-0/disk", "head"), size))
	p.mustCopy(1)
	info, err := os.Stat(filepath.Join(p.to.Dir.Claims(), "1-0", "disk"))
	if err != nil || info.Size() != size || info.Sys().(*syscall.Stat_t).Blocks*512 > size/4 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestADamagedChunkFailsTheCopy(t *testing.T) {
	p := newPair(t)
	p.furnish()
	p.relay = func(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
		reply, err := p.from.Send(ctx, r)
		if r.Offset > 0 && err == nil {
			reply.Data[0]++
		}
		return reply, err
	}
	if report := p.copy(1); !strings.Contains(report.Failure, "damaged") {
		t.Errorf("got %+v", report)
	}
	p.end(1, false)
	assertFiles(t, p.to, nil)
}

func TestAPanicFailsOnlyTheCopy(t *testing.T) {
	p := newPair(t)
	want := p.furnish()
	p.relay = func(context.Context, *msg.MoveRequest) (*msg.MoveReply, error) { panic("bad byte") }
	if report := p.copy(1); !strings.Contains(report.Failure, "panicked: bad byte") {
		t.Errorf("the report is %+v", report)
	}
	p.end(1, false)
	assertFiles(t, p.from, want)
}

func TestFilesThatExceedTheWholeBudgetAreRefused(t *testing.T) {
	p := newPair(t)
	p.furnish()
	small, err := inventory.Open(p.to.Dir.Root, false, inventory.Budget{Bytes: 1 << 20})
	must(t, err)
	defer small.Close()
	p.to.Inventory = small
	if report := p.copy(1); !strings.Contains(report.Failure, "-disk-budget of 1Mi is less than the 6") {
		t.Errorf("got %+v", report)
	}
	p.end(1, false)
	assertFiles(t, p.to, nil)
}

func TestTheDepthOfAClaimIsBounded(t *testing.T) {
	limittest.Edge(t, limits.MoveDepth, 32, func(over int) error {
		p := newPair(t)
		write(t, p.from, "claims/1-0/"+strings.Repeat("d/", limits.MoveDepth.Max+over)+"f", "deep")
		if report := p.copy(1); !report.Done {
			return fmt.Errorf("%s", report.Failure)
		}
		return nil
	})
}

func TestAStreamCannotWriteOutsideItsItem(t *testing.T) {
	for name, entries := range map[string][]entry{
		"a path":                    {{Name: "../../victim", Size: 0}},
		"a folder above":            {{Name: "..", Mode: fs.ModeDir | 0o777}},
		"a file over a link":        {{Name: "l", Mode: fs.ModeSymlink, Target: "../../victim"}, {Name: "l"}},
		"a folder over a link":      {{Name: "l", Mode: fs.ModeSymlink, Target: "../.."}, {Name: "l", Mode: fs.ModeDir}},
		"a hard link that leads up": {{Name: "h", Target: "../../victim"}},
		"a hard link through one":   {{Name: "l", Mode: fs.ModeSymlink, Target: "../.."}, {Name: "h", Target: "l/victim"}},
		"a device":                  {{Name: "d", Mode: fs.ModeDevice}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			victim := filepath.Join(dir, "victim")
			must(t, os.WriteFile(victim, []byte("whole"), 0o600))
			must(t, os.Mkdir(filepath.Join(dir, "incoming"), 0o700))
			parent, err := os.OpenRoot(filepath.Join(dir, "incoming"))
			must(t, err)
			defer parent.Close()
			var stream bytes.Buffer
			w := newTreeWriter(&stream)
			for _, e := range append(append([]entry{{Mode: fs.ModeDir | 0o700}}, entries...), entry{}, entry{}) {
				must(t, writeFrame(w, &e))
			}
			err = newTreeReader(bufio.NewReader(&stream)).readItem(item{areaClaims, "1-0"}, parent)
			if got, _ := os.ReadFile(victim); err == nil || err == io.EOF || string(got) != "whole" { //nolint:errorlint // a wrapped one is a refusal
				t.Errorf("got %v, and the file outside has %q", err, got)
			}
		})
	}
}

func smallLogs(t testing.TB, m *Mover, n int) {
	var records []inventory.Entry
	for id := range structs.AllocationID(n) {
		write(t, m, "logs/"+(id+1).String()+"/0", strings.Repeat("a line of a log\n", 10))
		records = append(records, inventory.Entry{ID: id + 1, Namespace: "default"})
	}
	must(t, m.Inventory.Add(records...))
}

func TestSmallLogsShareACall(t *testing.T) {
	p := newPair(t)
	smallLogs(t, p.from, 300)
	p.mustCopy(1)
	if logs, _ := os.ReadDir(p.to.Dir.Logs()); len(logs) != 300 || p.calls.Load() != 1 {
		t.Errorf("%d logs came in %d calls", len(logs), p.calls.Load())
	}
}

// BenchmarkMove times a copy without the servers, beside `cp -a` and a sync of the same files.
func BenchmarkMove(b *testing.B) {
	for name, fill := range map[string]func(testing.TB, *Mover){
		"200MB":     func(t testing.TB, m *Mover) { write(t, m, "claims/1-0/large", noise(200e6)) },
		"10000logs": func(t testing.TB, m *Mover) { smallLogs(t, m, 10_000) },
	} {
		b.Run(name, func(b *testing.B) {
			p := newPair(b)
			p.from.Durable, p.to.Durable = true, true
			fill(b, p.from)
			must(b, p.from.sync())
			var copying time.Duration
			for id := structs.Index(1); b.Loop(); id++ {
				p.mustCopy(id)
				b.StopTimer()
				p.end(id, false)
				began, to := time.Now(), b.TempDir()
				must(b, exec.Command("cp", "-a", p.from.Dir.Root, to).Run())
				must(b, disk.SyncAll(to))
				copying += time.Since(began)
				b.StartTimer()
			}
			b.ReportMetric(float64(copying.Nanoseconds())/float64(b.N), "cp-ns/op")
		})
	}
}
