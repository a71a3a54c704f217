package fsm

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/state"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/structs"
)

var everyField = cmp.Exporter(func(reflect.Type) bool { return true })

// populate gives every field below v a value of its own, so that a field which the codec skips,
// or which another of its name hides, is noticed.
func populate(v reflect.Value, n *int) {
	*n = *n%100 + 1
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem(), n)
	case reflect.Struct:
		for i := range v.NumField() {
			// A container's task would lead to further containers, without end.
			if field := v.Type().Field(i); v.Type() == reflect.TypeFor[structs.Container]() && field.Name == "Task" {
				v.Field(i).Set(reflect.ValueOf(&structs.Task{Image: "inner"}))
			} else if field.Name != "_struct" {
				populate(v.Field(i), n)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		populate(v.Index(0), n)
		populate(v.Index(1), n)
	case reflect.Array:
		for i := range v.Len() {
			populate(v.Index(i), n)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 5 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			populate(key, n)
			populate(value, n)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		v.SetString(fmt.Sprint("\x00\xff", *n))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*n).Convert(v.Type()))
	}
}

// fullRows has a row of each table, with every field set.
func fullRows() []structs.Row {
	var rows []structs.Row
	n := 0
	for _, table := range structs.Tables[1:] {
		row := table.New()
		populate(reflect.ValueOf(row).Elem(), &n)
		rows = append(rows, row)
	}
	rows[0].(*structs.Cluster).Format = FormatVersion
	return rows
}

// hollowRows has the values that are easiest to mistake for absent ones.
func hollowRows() []structs.Row {
	return []structs.Row{
		&structs.Step{},
		&structs.Step{
			Seq: 1, Result: &structs.Value{}, Inputs: []structs.Parameter{{}},
			Wait:     structs.Wait{Waiter: &structs.Waiter{}},
			Children: structs.Children{Items: &structs.Items{List: &structs.Value{}}},
			Halting:  structs.Halting{Halt: &structs.Halt{}},
		},
		&structs.Allocation{Task: &structs.Task{Args: []string{""}}},
		&structs.ConfigMap{Data: map[string]string{"": ""}},
		&structs.Request{Receipt: structs.Receipt{Workflow: &structs.Workflow{}}},
	}
}

func encode(t testing.TB, values ...any) []byte {
	var data []byte
	encoder := codec.NewEncoderBytes(&data, msgpack.Strict)
	for _, value := range values {
		must(t, encoder.Encode(value))
	}
	return data
}

func TestPlansRoundTrip(t *testing.T) {
	want := &structs.Plan{
		Follows: 41,
		Puts:    slices.Concat(fullRows(), hollowRows()),
		Deletes: []structs.RowKey{{Table: structs.TableSteps, Key: structs.StepKey(0xff00, 0x80)}, {Table: structs.TableNames, Key: "\x00"}},
		Bumps:   []structs.Scope{"a"},
		Drops:   []structs.Scope{"b"},
	}
	entry, err := EncodePlan(want, nil)
	must(t, err)
	for range 20 {
		if again, _ := EncodePlan(want, nil); !bytes.Equal(again, entry) {
			t.Fatal("one plan has two encodings")
		}
	}
	got, err := DecodePlan(entry, nil)
	must(t, err)
	clear(entry)
	if diff := cmp.Diff(want, got, everyField); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyFieldsTakeNoRoom(t *testing.T) {
	step := &structs.Step{Seq: 2, Children: structs.Children{Width: 3}, Inputs: []structs.Parameter{{Name: "a"}}}
	want := encode(t, map[string]any{"Seq": uint(2), "Width": 3, "Inputs": []map[string]string{{"Name": "a"}}})
	if got := encode(t, step); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEntriesAreRefusedWhole(t *testing.T) {
	oneStep := planHead{Tables: []byte{byte(structs.TableSteps)}}
	for want, entry := range map[string][]byte{
		"newer version":     addEnvelope(FormatVersion+1, encode(t, planHead{})),
		"no format version": addEnvelope(0, encode(t, planHead{})),
		"table 200":         addEnvelope(FormatVersion, encode(t, planHead{Tables: []byte{200}}, structs.Step{})),
		"table 201":         addEnvelope(FormatVersion, encode(t, planHead{Deletes: []structs.RowKey{{Table: 201}}})),
		"NewInPlan":         addEnvelope(FormatVersion, encode(t, map[string]int{"NewInPlan": 1})),
		"NewInRow":          addEnvelope(FormatVersion, encode(t, oneStep, map[string]int{"NewInRow": 1})),
		"NewInValue":        addEnvelope(FormatVersion, encode(t, oneStep, map[string]any{"Result": map[string]int{"NewInValue": 1}})),
		"table steps":       addEnvelope(FormatVersion, encode(t, oneStep)),
		"follow the last":   addEnvelope(FormatVersion, encode(t, planHead{}, structs.Step{})),
	} {
		if _, err := DecodePlan(entry, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	entry, err := EncodePlan(&structs.Plan{Puts: hollowRows()}, nil)
	must(t, err)
	for damaged := range damage(entry) {
		if _, err := DecodePlan(damaged, nil); !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("%q gave %v", damaged, err)
		}
	}
}

// damage yields data cut at each length, with each byte changed, and with a byte added.
func damage(data []byte) func(func([]byte) bool) {
	return func(yield func([]byte) bool) {
		for i := range data {
			changed := slices.Clone(data)
			changed[i] ^= 1 << (i % 8)
			if !yield(data[:i]) || !yield(changed) {
				return
			}
		}
		yield(append(slices.Clone(data), 0))
	}
}

func TestSnapshotsRoundTrip(t *testing.T) {
	from, to := newReplica(), newReplica()
	from.put(t, slices.Concat(fullRows(), hollowRows())...)
	to.put(t, configMap("replaced", ""))
	must(t, to.restore(from.snapshot(t)))
	if diff := cmp.Diff(slices.Collect(from.store.View().Rows()), slices.Collect(to.store.View().Rows()), everyField); diff != "" {
		t.Error(diff)
	}
}

func TestDamagedSnapshotChangesNothing(t *testing.T) {
	from, to := newReplica(), newReplica()
	from.put(t, hollowRows()...)
	to.put(t, configMap("kept", ""))
	before, replaced := to.digest(t), to.store.View().Watch(structs.ScopeNodes).Replaced
	for damaged := range damage(from.snapshot(t)) {
		if err := to.restore(damaged); err == nil {
			t.Fatalf("%q was restored", damaged)
		}
	}
	if to.digest(t) != before || closed(replaced) {
		t.Error("a failed restore changed the state")
	}
}

// forge returns a snapshot of one record, with a checksum that fits.
func forge(version byte, table structs.Table, row []byte) []byte {
	data := binary.BigEndian.AppendUint32(append([]byte(magic), version, byte(table)), uint32(len(row)))
	data = slices.Concat(data, row, make([]byte, recordHeadBytes))
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func TestSnapshotsFromTheFutureAreRefused(t *testing.T) {
	step := encode(t, structs.Step{})
	must(t, newReplica().restore(forge(FormatVersion, structs.TableSteps, step)))
	for want, snapshot := range map[string][]byte{
		"newer version":  forge(FormatVersion+1, structs.TableSteps, step),
		"format is 9":    forge(FormatVersion, structs.TableCluster, encode(t, structs.Cluster{Format: 9})),
		"table 200":      forge(FormatVersion, 200, step),
		"NewInRow":       forge(FormatVersion, structs.TableSteps, encode(t, map[string]int{"NewInRow": 1})),
		"does not begin": []byte("apiVersion: v1"),
		"cut short":      nil,
	} {
		if err := newReplica().restore(snapshot); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnAllocationWithoutItsTaskIsRefused(t *testing.T) {
	for _, task := range []*structs.Task{nil, {Containers: []structs.Container{{Name: "c"}}}} {
		backup := gzipped(t, forge(FormatVersion, structs.TableAllocations, encode(t, structs.Allocation{Task: task})))
		if _, err := openBackup(backup); err == nil || !strings.Contains(err.Error(), "lacks its task") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	r := newReplica()
	r.put(f, hollowRows()...)
	f.Add(r.snapshot(f), byte(0))
	for _, row := range fullRows() {
		f.Add(encode(f, row), byte(row.Table()))
	}
	f.Fuzz(func(t *testing.T, data []byte, table byte) {
		// Chance never finds a checksum, so the data is also tried as a row inside a sound frame.
		for _, snapshot := range [][]byte{data, forge(FormatVersion, structs.Table(table), data)} {
			first, second := newReplica(), newReplica()
			if first.restore(snapshot) != nil {
				if first.digest(t) != second.digest(t) {
					t.Fatal("a failed restore changed the state")
				}
				continue
			}
			must(t, second.restore(first.snapshot(t)))
		}
	})
}

func FuzzPlan(f *testing.F) {
	for _, plan := range []*structs.Plan{{Puts: hollowRows()}, {Puts: fullRows()[:6]}, {Restores: true}, typicalPlan()} {
		entry, err := EncodePlan(plan, nil)
		must(f, err)
		body, err := openEnvelope(entry)
		must(f, err)
		f.Add(entry)
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, entry := range [][]byte{data, addEnvelope(FormatVersion, data)} {
			plan, err := DecodePlan(entry, nil)
			if err != nil {
				if plan != nil {
					t.Fatalf("part of a plan came with %v", err)
				}
				continue
			}
			again, err := EncodePlan(plan, nil)
			must(t, err)
			_, err = DecodePlan(again, nil)
			must(t, err)
		}
	})
}

func gzipped(t testing.TB, data []byte) []byte {
	var packed bytes.Buffer
	out, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
	_, err := out.Write(data)
	must(t, errors.Join(err, out.Close()))
	return packed.Bytes()
}

func backupOf(view *state.View) ([]byte, error) {
	var backup bytes.Buffer
	err := WriteBackup(&backup, view.Cluster().DataFormat(), view.Rows(), nil)
	return backup.Bytes(), err
}

func openBackup(backup []byte) (*state.Store, error) {
	store := state.NewStore()
	return store, store.Restore(func(put func(structs.Row)) error {
		return ReadBackup(bytes.NewReader(backup), nil, func(row structs.Row) bool {
			put(row)
			return true
		})
	})
}

func FuzzBackup(f *testing.F) {
	r := newReplica()
	r.put(f, hollowRows()...)
	backup, err := backupOf(r.store.View())
	must(f, err)
	for _, seed := range [][]byte{backup, backup[:len(backup)-1], slices.Concat(backup, backup), r.snapshot(f)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, backup := range [][]byte{data, gzipped(t, data)} {
			store, err := openBackup(backup)
			if err != nil {
				continue
			}
			again, err := backupOf(store.View())
			must(t, err)
			_, err = openBackup(again)
			must(t, err)
		}
	})
}

func TestADamagedBackupIsCalledDamaged(t *testing.T) {
	r := newReplica()
	r.put(t, hollowRows()...)
	backup, err := backupOf(r.store.View())
	must(t, err)
	for damaged := range damage(backup) {
		// Some of gzip's header means nothing.
		if store, err := openBackup(damaged); err == nil {
			if digest, _ := Digest(store.View()); digest != r.digest(t) {
				t.Fatalf("%q gave another state", damaged)
			}
		} else if !errors.Is(err, ErrCorrupt) && !strings.Contains(err.Error(), "does not begin as a backup does") {
			t.Fatalf("%q gave %v", damaged, err)
		}
	}
}

func TestABackupWithItsTablesOutOfOrderIsRefused(t *testing.T) {
	var backup bytes.Buffer
	must(t, WriteBackup(&backup, FormatVersion, slices.Values([]structs.Row{&structs.Secret{}, &structs.Cluster{}}), nil))
	if _, err := openBackup(backup.Bytes()); !errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

var someKeys = encryption.NewKeyring([]byte("a secret"))

func TestWithAKeyNothingIsStoredInClear(t *testing.T) {
	const password = "correct-horse-battery"
	rows := []structs.Row{
		&structs.Cluster{Index: 2, Format: FormatVersion},
		&structs.Secret{Data: map[string]string{"k": password}},
		&structs.Allocation{Task: &structs.Task{Env: []string{"P=" + password}}},
	}
	from, to := newReplicaWith(someKeys), newReplicaWith(someKeys)
	entry, err := EncodePlan(&structs.Plan{Follows: structs.FirstIndex, Puts: rows}, someKeys)
	must(t, err)
	must(t, from.apply(entry))
	snapshot := from.snapshot(t)
	must(t, to.restore(snapshot))
	if diff := cmp.Diff(slices.Collect(from.store.View().Rows()), slices.Collect(to.store.View().Rows()), everyField); diff != "" {
		t.Error(diff)
	}
	if bytes.Contains(slices.Concat(entry, snapshot), []byte(password)) {
		t.Error("the entry or the snapshot has the value")
	}
	for _, err := range []error{newReplica().apply(entry), newReplica().restore(snapshot)} {
		if !errors.Is(err, encryption.ErrNoKey) {
			t.Errorf("without the key: %v", err)
		}
	}
	for damaged := range damage(snapshot) {
		if err := to.restore(damaged); !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) && !errors.Is(err, encryption.ErrNoKey) {
			t.Fatalf("%q gave %v", damaged, err)
		}
	}
}

// typicalPlan ends some tasks of a fan-out and places as many.
func typicalPlan() *structs.Plan {
	plan := &structs.Plan{Follows: 1000, Bumps: []structs.Scope{"w/default/fan", "l/default", "l/*"}}
	for i := range structs.Seq(32) {
		plan.Puts = append(plan.Puts,
			&structs.Step{
				Workflow: 1, Seq: 1000 + i, Parent: 4, Boundary: 2, Kind: structs.KindPod, Path: "[0].task(1000:1000)", Template: "task",
				Stage: structs.StageSettled, Phase: structs.PhaseSucceeded, StartedAt: 1 << 60, FinishedAt: 1 << 60,
				Execution: structs.Execution{Allocation: 1 << 50, Node: "a-node", Driver: "exec", RanAt: 1 << 60, ExitCode: "0"},
			},
			&structs.Allocation{ID: 1 << 50, Node: "a-node", Workflow: 1, Step: 2000 + i, Task: &structs.Task{Command: []string{"true"}}})
		plan.Deletes = append(plan.Deletes, structs.RowKey{Table: structs.TableAllocations, Key: structs.AllocationKey("a-node", 1<<50)})
	}
	return plan
}

func withAndWithoutKeys(b *testing.B, run func(*testing.B, encryption.Keyring)) {
	b.Run("clear", func(b *testing.B) { run(b, nil) })
	b.Run("encrypted", func(b *testing.B) { run(b, someKeys) })
}

func BenchmarkEncodePlan(b *testing.B) {
	plan := typicalPlan()
	withAndWithoutKeys(b, func(b *testing.B, keys encryption.Keyring) {
		b.ReportAllocs()
		for b.Loop() {
			_, err := EncodePlan(plan, keys)
			must(b, err)
		}
	})
}

func BenchmarkDecodePlan(b *testing.B) {
	withAndWithoutKeys(b, func(b *testing.B, keys encryption.Keyring) {
		entry, err := EncodePlan(typicalPlan(), keys)
		must(b, err)
		b.SetBytes(int64(len(entry)))
		b.ReportAllocs()
		for b.Loop() {
			_, err := DecodePlan(entry, keys)
			must(b, err)
		}
	})
}

func BenchmarkRestore(b *testing.B) {
	r := newReplica()
	step := *typicalPlan().Puts[0].(*structs.Step)
	for range 100 {
		rows := make([]structs.Row, 200)
		for i := range rows {
			step.Seq++
			rows[i] = new(step)
		}
		r.put(b, rows...)
	}
	snapshot := r.snapshot(b)
	b.SetBytes(int64(len(snapshot)))
	b.ReportAllocs()
	for b.Loop() {
		must(b, r.restore(snapshot))
	}
}
