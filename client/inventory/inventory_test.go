package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// unit is so much larger than a folder's own blocks that tests can count in it.
const unit = 1 << 20

type fixture struct {
	testing.TB
	*Inventory
	last   structs.AllocationID
	needed []structs.AllocationID
	away   error
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFixture has room for so many units, even after a Trim's slack, and not for one more.
func newFixture(t testing.TB, units int64) *fixture {
	f := &fixture{TB: t}
	f.openIn(t.TempDir(), Budget{Bytes: units*unit + unit*9/10})
	return f
}

func (f *fixture) openIn(root string, budget Budget) {
	v, err := Open(root, false, budget)
	must(f, err)
	f.Inventory = v
	f.Cleanup(func() { must(f, v.Close()) })
}

func (f *fixture) reopen() {
	must(f, f.Close())
	f.openIn(f.dir.Root, f.budget)
}

// finish adds an allocation for each word of a script such as "a:log b:artifact*3 a:log!", where ! is a failure and ? is needed.
func (f *fixture) finish(script string) {
	for word := range strings.FieldsSeq(script) {
		f.last++
		namespace, what, _ := strings.Cut(word, ":")
		kind, units := Logs, int64(1)
		if strings.HasPrefix(what, "artifact") {
			kind = Artifacts
		}
		if _, count, found := strings.Cut(what, "*"); found {
			_, _ = fmt.Sscan(strings.TrimRight(count, "!?"), &units)
		}
		if strings.Contains(what, "?") {
			f.needed = append(f.needed, f.last)
		}
		file := filepath.Join(f.Folder(f.last, kind), "0")
		must(f, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600), os.Truncate(file, units*unit)))
		must(f, f.Add(Entry{ID: f.last, Namespace: namespace, Failed: strings.Contains(what, "!"), Ended: structs.Time(f.last)}))
	}
}

func (f *fixture) trim() (exceeded bool, _ error) {
	return f.Trim(f.Context(), func(string, []structs.AllocationID) ([]structs.AllocationID, error) {
		return slices.Clone(f.needed), f.away
	}, func(*Batch) {})
}

// left lists the allocations that have files, and checks that the others are recorded as evicted.
func (f *fixture) left() string {
	entries, err := f.After(0, 100)
	must(f, err)
	var ids []string
	for _, entry := range entries {
		_, noLog := os.Stat(f.Folder(entry.ID, Logs))
		_, noArtifacts := os.Stat(f.Folder(entry.ID, Artifacts))
		gone := noLog != nil && noArtifacts != nil
		if evicted := entry.Parts[Logs].Evicted != nil || entry.Parts[Artifacts].Evicted != nil; evicted != gone {
			f.Errorf("the files of %+v are gone: %t", entry, gone)
		}
		if !gone {
			ids = append(ids, entry.ID.String())
		}
	}
	return strings.Join(ids, " ")
}

func TestWhatGivesWay(t *testing.T) {
	for name, test := range map[string]struct {
		script, left string
		exceeded     bool
		away         error
	}{
		"nothing within the budget":                      {script: "a:log*2 a:artifact*2", left: "1 2"},
		"the oldest":                                     {script: "a:log a:log a:log a:log a:log a:log", left: "3 4 5 6"},
		"successes before failures":                      {script: "a:log! a:log a:log! a:log a:log! a:log", left: "1 3 5 6"},
		"failures when nothing else is left":             {script: "a:log! a:log! a:log! a:log! a:log! a:log", left: "2 3 4 5"},
		"the namespace that uses most":                   {script: "a:log b:log! b:log! b:log! b:log! b:log!", left: "1 4 5 6"},
		"the kind that uses most":                        {script: "a:log a:artifact a:artifact a:artifact a:artifact", left: "1 3 4 5"},
		"a huge output alone":                            {script: "a:artifact*2 b:artifact b:artifact*50!", left: "1 2"},
		"nothing for a huge output that is needed":       {script: "a:artifact*2 b:artifact b:artifact*50?", left: "1 2 3", exceeded: true},
		"the next after one that is needed":              {script: "a:artifact? a:artifact a:artifact a:artifact a:artifact", left: "1 3 4 5"},
		"only what exceeds a fair share, for the needed": {script: "a:log a:log a:log b:artifact*3? b:artifact*3?", left: "2 3 4 5", exceeded: true},
		"only half of the share's logs, for the needed":  {script: "a:log a:log a:log a:artifact*3? a:artifact*3?", left: "2 3 4 5", exceeded: true},
		"no artifact without the servers":                {script: "a:artifact*3 a:artifact*3 a:log a:log a:log", left: "1 2 4 5", exceeded: true, away: errors.New("away")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 4)
			f.away = test.away
			f.finish(test.script)
			exceeded, err := f.trim()
			if left := f.left(); left != test.left || exceeded != test.exceeded || !errors.Is(err, test.away) {
				t.Errorf("%q are left, with %t and %v; want %q", left, exceeded, err, test.left)
			}
		})
	}
}

func TestATrimGoesOnPastOneBatchAndPastABatchThatIsNeeded(t *testing.T) {
	f := &fixture{TB: t}
	f.openIn(t.TempDir(), Budget{Bytes: 10})
	batch := limits.EvictionBatch.Max
	f.fill(2*batch+2, Artifacts, 1)
	var sizes []int
	_, err := f.Trim(t.Context(), func(_ string, ids []structs.AllocationID) ([]structs.AllocationID, error) {
		must(t, limits.EvictionBatch.Check("a question", len(ids)))
		return slices.DeleteFunc(slices.Clone(ids), func(id structs.AllocationID) bool { return int(id) > batch+1 }), nil
	}, func(b *Batch) { sizes = append(sizes, len(b.IDs)) })
	must(t, err)
	if !slices.Equal(sizes, []int{batch, 1}) {
		t.Errorf("got batches of %v", sizes)
	}
}

// fill records allocations without making their files.
func (f *fixture) fill(n int, kind Kind, size int64) {
	for ; n > 0; n -= 10_000 {
		must(f, f.update(func(x index) (err error) {
			for range min(n, 10_000) {
				f.last++
				entry := Entry{ID: f.last, Namespace: "default", Ended: structs.Time(f.last)}
				entry.Parts[kind].Bytes = size
				err = errors.Join(err, x.replace(nil, &entry))
			}
			return err
		}))
	}
}

func TestACrashInMidEvictionIsCompletedAtTheNextStart(t *testing.T) {
	f := newFixture(t, 4)
	f.finish("a:log a:log")
	must(t, f.evict(&Batch{Kind: Logs, IDs: []structs.AllocationID{1}, Eviction: Eviction{At: 1}}))
	f.reopen()
	_, err := f.trim()
	must(t, err)
	if left := f.left(); left != "2" {
		t.Errorf("%q are left", left)
	}
}

func TestAnAdoptedAllocationKeepsItsEvictionAndAddingAgainChangesNothing(t *testing.T) {
	f := newFixture(t, 4)
	f.finish("a:artifact!")
	before, err := f.Usage()
	must(t, err)
	moved := Entry{ID: 1, Namespace: "other"}
	moved.Parts[Logs].Evicted = &Eviction{At: 1e18, Budget: 1 << 30}
	must(t, errors.Join(f.Add(moved), f.Add(Entry{ID: 1})))
	f.reopen()
	entry, err := f.Get(1)
	must(t, err)
	const why = "evicted at 2001-09-09T01:46:40Z, because its node held more logs and artifacts than its -disk-budget of 1Gi"
	if entry.Namespace != "a" || !entry.Failed || entry.Parts[Logs].Evicted.String() != why {
		t.Errorf("got %+v, %s", entry, entry.Parts[Logs].Evicted)
	}
	if after, _ := f.Usage(); after.Used() != before.Used() || before.Used() < unit {
		t.Errorf("the use went from %d to %d", before.Used(), after.Used())
	}
}

func TestRecordsWithoutFilesAreBounded(t *testing.T) {
	f := newFixture(t, 4)
	f.bareLimit = 2
	f.finish("a:log")
	state := func() (text string) {
		for id := range structs.AllocationID(5) {
			entry, dropped, err := f.Find(id + 1)
			must(t, err)
			text += fmt.Sprint(entry != nil, "/", dropped, " ")
		}
		return text
	}
	must(t, f.Add(Entry{ID: 2}, Entry{ID: 3}))
	if got, want := state(), "true/false true/false true/false false/false false/false "; got != want {
		t.Errorf("at the limit: got %s, want %s", got, want)
	}
	must(t, f.Add(Entry{ID: 4}))
	if got, want := state(), "true/false false/true true/false true/false false/false "; got != want {
		t.Errorf("beyond the limit: got %s, want %s", got, want)
	}
}

func TestADamagedIndexIsSetAside(t *testing.T) {
	sound := newFixture(t, 4)
	sound.fill(1000, Logs, 1)
	must(t, sound.Close())
	content, err := os.ReadFile(sound.dir.Inventory())
	must(t, err)
	var last []byte
	codec.NewEncoderBytes(&last, msgpack.Strict).MustEncode(uint64(1000))
	metas := content[:2*os.Getpagesize()]
	for name, damaged := range map[string][]byte{
		"empty":              {},
		"overwritten":        bytes.Repeat([]byte{0xff}, len(content)),
		"cut in its head":    content[:100],
		"cut after its head": metas,
		"with bad pages":     slices.Concat(metas, bytes.Repeat([]byte{0xff}, len(content)-len(metas))),
		// 0x95 begins an array of five, as an Entry is, and 0xc1 begins nothing.
		"with a bad entry": bytes.ReplaceAll(content, slices.Concat([]byte{0x95}, last), slices.Concat([]byte{0xc1}, last)),
	} {
		t.Run(name, func(t *testing.T) {
			f, root := &fixture{TB: t}, t.TempDir()
			must(t, errors.Join(os.WriteFile(root+"/inventory", damaged, 0o600), os.MkdirAll(root+"/logs/1000", 0o700)))
			f.openIn(root, Budget{})
			if entry, err := f.Get(1000); entry != nil || err != nil || !f.Lost() || len(f.Damaged()) != 1 {
				t.Fatalf("got %+v and %v", entry, err)
			}
			_, err := os.Stat(root + "/inventory.damaged")
			must(t, err)
			// A task that ends meanwhile makes a new file, which must not hide the older folders.
			f.finish("a:log")
			for _, want := range []string{"[1 1000]", "[]"} {
				if ids, err := f.Unlisted(); fmt.Sprint(ids) != want || err != nil {
					t.Errorf("%v are unlisted, with %v; want %s", ids, err, want)
				}
			}
		})
	}
}

func TestAShareIsOfTheWholeFileSystem(t *testing.T) {
	for budget, want := range map[Budget]int64{{}: 200, {Percent: 50}: 500, {Bytes: 7}: 7} {
		if got := budget.Of(disk.Space{Size: 1000, Free: 1}); got != want {
			t.Errorf("%s is %d bytes, want %d", &budget, got, want)
		}
	}
}

func TestABudgetIsASizeOrAShare(t *testing.T) {
	for text, valid := range map[string]bool{
		"50Gi": true, "1Mi": true, "2.5%": true, "100%": true,
		"": false, "0": false, "50": false, "500m": false, "-1Gi": false, "0%": false, "101%": false, "NaN%": false, "10GB": false,
	} {
		var b Budget
		if err := b.Set(text); (err == nil) != valid || (valid && b.String() != text) {
			t.Errorf("%q became %s, with %v", text, &b, err)
		}
	}
}

// BenchmarkStart times what an agent does with its inventory before it runs a task.
func BenchmarkStart(b *testing.B) {
	for _, n := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFixture(b, 1<<20)
			f.fill(n, Logs, 8192)
			for b.Loop() {
				f.reopen()
				_, missing := f.Get(f.last + 1)
				_, err := f.trim()
				must(b, errors.Join(missing, err))
			}
			info, err := os.Stat(f.dir.Inventory())
			must(b, err)
			b.ReportMetric(float64(diskBytes(info))/float64(n), "file-B/entry")
		})
	}
}
