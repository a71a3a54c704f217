package history

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t *testing.T, keys encryption.Keyring) *Folder {
	f, err := NewFolder(filepath.Join(t.TempDir(), "history"), keys, hclog.NewNullLogger())
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func open(t *testing.T, f *Folder, checkpoint string) state.Disk {
	t.Helper()
	disk, err := f.Open(checkpoint)
	must(t, err)
	return disk
}

func checkpointOf(t *testing.T, disk state.Disk) string {
	t.Helper()
	dir, err := disk.Checkpoint()
	must(t, err)
	kept := filepath.Join(t.TempDir(), "kept")
	must(t, os.Rename(dir, kept))
	return kept
}

func names(rows state.DiskRows, prefix, start string) (found map[string]structs.WorkflowID, err error) {
	defer state.CatchDiskError(&err)
	found = map[string]structs.WorkflowID{}
	for key, row := range rows.Scan(structs.TableNames, prefix, start) {
		found[key] = row().(*structs.Name).Workflow
	}
	return found, nil
}

func TestSnapshotsAndCheckpointsKeepTheirInstant(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 2)), newFolder(t, encryption.NewKeyring([]byte("key")))
	disk, model := open(t, folder, ""), map[string]structs.WorkflowID{}
	name := func() *structs.Name {
		return &structs.Name{Namespace: fmt.Sprint(random.IntN(3)), Name: strings.Repeat("\xff", random.IntN(9)), Workflow: structs.WorkflowID(random.IntN(99))}
	}
	type instant struct {
		rows  state.DiskRows
		model map[string]structs.WorkflowID
	}
	var instants []instant
	for i := range 200 {
		gone, added := name(), name()
		must(t, disk.Write([]structs.RowKey{{Table: gone.Table(), Key: gone.Key()}}, []structs.Row{added, &structs.Listing{Namespace: "0"}}))
		delete(model, gone.Key())
		model[added.Key()] = added.Workflow
		instants = append(instants, instant{disk.Snapshot(), maps.Clone(model)})
		if i%40 == 0 {
			checkpoint := checkpointOf(t, disk)
			must(t, disk.Write(nil, []structs.Row{&structs.Name{Name: "after the checkpoint"}}))
			disk = open(t, folder, checkpoint)
			runtime.GC()
		}
	}
	for i, at := range instants {
		prefix, start := structs.NamespaceKey(name().Namespace)[:random.IntN(3)], name().Key()
		want := maps.Clone(at.model)
		maps.DeleteFunc(want, func(key string, _ structs.WorkflowID) bool { return key < start || !strings.HasPrefix(key, prefix) })
		if got, err := names(at.rows, prefix, start); err != nil || !maps.Equal(got, want) {
			t.Fatalf("instant %d has %v under %q from %q, want %v: %v", i, got, prefix, start, want, err)
		}
		if _, has := at.model[start]; has != (at.rows.Get(structs.TableNames, start) != nil) {
			t.Fatalf("instant %d is wrong about %q", i, start)
		}
	}
}

func TestAStoreIsRemovedOnceNothingRefersToIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	folder := newFolder(t, nil)
	open(t, folder, "").Snapshot()
	defer runtime.KeepAlive(open(t, folder, ""))
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); <-time.After(20 * time.Millisecond) {
		if entries, _ := os.ReadDir(folder.dir); len(entries) == 1 && entries[0].Name() == "2" {
			return
		}
	}
	t.Error("the first store is still there")
}

func filesWith(t *testing.T, dir, text string) (found []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		if bytes.Contains(data, []byte(text)) {
			found = append(found, path)
		}
	}
	return found
}

func TestACheckpointIsAlwaysUnderThePresentKey(t *testing.T) {
	const secret = "q7Zk2mXw9PfL"
	disk := open(t, newFolder(t, nil), "")
	must(t, disk.Write(nil, []structs.Row{&structs.Name{Namespace: secret, Workflow: 7}}))
	checkpoint := checkpointOf(t, disk)
	if len(filesWith(t, checkpoint, secret)) == 0 {
		t.Fatal("even without a key, no file has the text")
	}
	first, second := []byte("first"), []byte("second")
	for _, keys := range [][][]byte{{first}, {first}, {second, first}, {second}} {
		disk = open(t, newFolder(t, encryption.NewKeyring(keys...)), checkpoint)
		checkpoint = checkpointOf(t, disk)
		if got, err := names(disk.Snapshot(), "", ""); err != nil || got[structs.NameKey(secret, "")] != 7 {
			t.Fatalf("under %q the rows are %v: %v", keys, got, err)
		}
		if found := filesWith(t, checkpoint, secret); found != nil {
			t.Errorf("under %q, %v have the text", keys, found)
		}
	}
	for _, keys := range []encryption.Keyring{nil, encryption.NewKeyring(first)} {
		if _, err := newFolder(t, keys).Open(checkpoint); !errors.Is(err, encryption.ErrNoKey) {
			t.Errorf("without the key: %v", err)
		}
	}
}

func TestDamageIsNeverTakenForAbsentRows(t *testing.T) {
	for name, damage := range map[string]func(path string, data []byte) error{
		"missing": func(path string, _ []byte) error { return os.Remove(path) },
		"cut":     func(path string, data []byte) error { return os.WriteFile(path, data[:len(data)/2], 0o600) },
		"changed": func(path string, data []byte) error {
			return os.WriteFile(path, slices.Concat(data[:20], []byte{^data[20]}, data[21:]), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			disk := open(t, newFolder(t, nil), "")
			must(t, disk.Write(nil, []structs.Row{&structs.Name{Namespace: "default", Name: "kept"}}))
			checkpoint := checkpointOf(t, disk)
			tables, _ := filepath.Glob(filepath.Join(checkpoint, "*.sst"))
			data, err := os.ReadFile(tables[0])
			must(t, errors.Join(err, damage(tables[0], data)))

			folder := newFolder(t, nil)
			disk, err = folder.Open(checkpoint)
			if err == nil {
				_, err = names(disk.Snapshot(), "", "")
				if folder.Err() == nil {
					t.Error("the server would go on")
				}
			}
			if !errors.Is(err, fsm.ErrCorrupt) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// Some file systems find no room only at the sync, whose error Pebble passes on as a bare number.
func TestAnyFailureOfTheDiskFailsAFlush(t *testing.T) {
	disk := open(t, newFolder(t, nil), "")
	for _, cause := range []error{&os.PathError{Op: "write", Err: syscall.ENOSPC}, syscall.ENOSPC, syscall.EIO, errors.New("pebble: empty table"), nil} {
		disk.(*store).db.noteFlush(pebble.FlushInfo{Err: cause})
		if _, want := errors.AsType[syscall.Errno](cause); disk.Failing() != want {
			t.Errorf("after a flush that ended with %v, Failing is %v", cause, !want)
		}
	}
}
