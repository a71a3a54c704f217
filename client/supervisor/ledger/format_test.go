package ledger

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// everyChange has one of each kind.
func everyChange() []change {
	return []change{
		{Put: &Record{Report: structs.AllocationReport{ID: 1, End: &structs.TaskEnd{ExitCode: new(3), Result: "r"}}}},
		{Put: &Record{
			Report:     structs.AllocationReport{ID: 2, Driver: "docker", StartedAt: 5},
			Containers: []Locator{{Marker: "m", Handle: "h"}},
			Resume:     &Resumption{Boot: process.BootID(), Task: &structs.Task{Image: "busybox"}, Binds: []driver.Bind{{Host: "/a", Path: "/b"}}},
		}},
		{Confirm: []structs.AllocationID{3, 4, 5}},
		{Collect: []structs.AllocationID{4}},
		{Forget: []structs.AllocationID{5}},
		{Remove: []structs.AllocationID{6}},
		{Notes: []Note{{ID: 7, Namespace: "a", Failed: true, Ended: 5}}},
	}
}

func TestEveryCutOfAClosedJournalIsRefusedOrLosesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	l, err := Open(path, false)
	must(t, err)
	for _, c := range everyChange() {
		l.commit(c)
	}
	must(t, l.Close())
	info, err := os.Stat(path)
	must(t, err)
	refused := 0
	for size := min(info.Size(), 2000); size >= 0; size-- {
		must(t, os.Truncate(path, size))
		l, err := Read(path)
		if errors.Is(err, journal.ErrCorrupt) && strings.HasPrefix(err.Error(), path) && strings.Contains(err.Error(), "move the file away") {
			refused++
		} else if err != nil || len(l.open) != 2 || len(l.notes) != 4 || !l.notes[4].Collected || l.Knows(6) || !l.notes[7].Failed {
			t.Fatalf("cut at byte %d: got %+v and %v", size, l, err)
		}
	}
	if refused == 0 {
		t.Error("no cut was refused")
	}
}

func TestWhatCannotBeReadWholeIsRefusedAndLeftAlone(t *testing.T) {
	entry := func(fields map[string]int) (entry []byte) {
		codec.NewEncoderBytes(&entry, msgpack.Lenient).MustEncode(fields)
		return entry
	}
	current := encode(header{Format: formatVersion})
	for want, entries := range map[string][][]byte{
		"a newer Weir wrote this data folder, in format 99": {entry(map[string]int{"Format": 99, "More": 1})},
		"it does not start with a format":                   {encode(everyChange()[0])},
		"Unheard":                                           {current, entry(map[string]int{"Unheard": 1})},
		"lacks the container to resume":                     {current, encode(change{Put: &Record{Resume: &Resumption{}}})},
	} {
		path := filepath.Join(t.TempDir(), "journal")
		j, err := journal.Create(path, false, entries)
		must(t, errors.Join(err, j.Close()))
		before, err := os.ReadFile(path)
		must(t, err)
		_, err = Open(path, false)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, path) || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if after, _ := os.ReadFile(path); string(after) != string(before) {
			t.Errorf("%s: the journal was changed", want)
		}
	}
}

// FuzzJournalRecords checks that records are refused, or else are kept whole by a rewrite.
func FuzzJournalRecords(f *testing.F) {
	first := encode(header{Format: formatVersion, Changes: 1})
	for _, c := range everyChange() {
		f.Add(first, encode(everyChange()[1]), encode(c))
	}
	f.Add(encode(header{Format: formatVersion + 1}), []byte{0xc0}, []byte{0xdd, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		changes, err := decodeJournal([][]byte{a, b, c})
		if err != nil {
			if !errors.Is(err, journal.ErrCorrupt) && !errors.Is(err, errNewerFormat) {
				t.Errorf("got %v", err)
			}
			return
		}
		before := replay(changes)
		changes, err = decodeJournal(before.snapshot())
		must(t, err)
		if after := replay(changes); !maps.Equal(before.notes, after.notes) || len(before.open) != len(after.open) {
			t.Errorf("%+v came back as %+v", before, after)
		}
	})
}

func TestLocatorsKeepTheirStoredName(t *testing.T) {
	const want = "\xa6Trails\x91\x82\xa6Handle\xa1h\xa6Marker\xa1m"
	if got := encode(change{Put: &Record{Containers: []Locator{{Marker: "m", Handle: "h"}}}}); !strings.HasSuffix(string(got), want) {
		t.Errorf("got %q, want it to end with %q", got, want)
	}
	if got := encode(change{Put: &Record{}}); strings.Contains(string(got), "Trails") {
		t.Errorf("an empty list takes room: %q", got)
	}
}
