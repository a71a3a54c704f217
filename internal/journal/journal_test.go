package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, records ...[]byte) (*Journal, string) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := Create(path, true, records)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j, path
}

func read(path string) (string, error) {
	records, err := Read(path)
	return string(bytes.Join(records, []byte(" "))), err
}

// readDamaged reads a copy of a journal after damage has been done to it.
func readDamaged(t *testing.T, j *Journal, damage func([]byte) []byte) (string, error) {
	content, err := os.ReadFile(j.path)
	must(t, err)
	must(t, os.WriteFile(j.path+".copy", damage(content), 0o600))
	return read(j.path + ".copy")
}

func TestDamageBeforeTheLastSyncIsRefusedAndAfterItIsATornTail(t *testing.T) {
	testenv.Slow(t)
	j, _ := create(t, []byte("old"))
	j.Append([]byte("synced"))
	must(t, j.Sync())
	synced := j.end
	j.Append([]byte("one"))
	one := j.end
	j.Append([]byte("two"))

	for at := range j.end {
		got, err := readDamaged(t, j, func(content []byte) []byte {
			content[at] ^= 0x10
			return content
		})
		if at < synced {
			if !errors.Is(err, ErrCorrupt) {
				t.Errorf("damage at %d: got %q, %v", at, got, err)
			}
			continue
		}
		want := "old synced"
		if at >= one {
			want += " one"
		}
		if got != want || err != nil {
			t.Errorf("damage at %d: got %q, %v; want %q", at, got, err, want)
		}
	}
}

func TestAFileThatWasCutIsRefusedUnlessItHadYetToGrow(t *testing.T) {
	j, path := create(t, []byte("old"))
	rewritten := j.end
	j.Append([]byte("synced"))
	must(t, j.Sync())
	first := j.end
	j.Append([]byte("later"))
	content, err := os.ReadFile(path)
	must(t, err)

	for at := range j.end + 10 {
		records, err := parse(content[:at])
		// Up to the header of the frame after it, the file looks as it could have before the first append was synced.
		switch got := string(bytes.Join(records, []byte(" "))); {
		case at < rewritten || at >= first+headerBytes:
			if !errors.Is(err, ErrCorrupt) {
				t.Errorf("cut at %d: got %q, %v", at, got, err)
			}
		case err != nil || at < first && got != "old" || at >= first && got != "old synced":
			t.Errorf("cut at %d: got %q, %v", at, got, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	sound := encodeFile([][]byte{[]byte("one"), []byte("two")})
	torn := appendFrame(bytes.Clone(sound), []byte("three"), onDisk{int64(len(sound)), int64(len(sound))})
	for _, seed := range [][]byte{nil, []byte(magic), sound, sound[:len(sound)/2], torn, torn[:len(torn)-1], append(torn, make([]byte, 64)...)} {
		f.Add(seed, uint16(40), byte(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, at uint16, change byte) {
		if records, err := parse(data); err != nil && (records != nil || !errors.Is(err, ErrCorrupt)) {
			t.Fatalf("got %q, %v", records, err)
		} else if again, err := parse(encodeFile(records)); err != nil || !slices.EqualFunc(again, records, bytes.Equal) {
			t.Fatalf("%q came back as %q, %v", records, again, err)
		}
		// Chance never finds a checksum, so the data is also tried as the record of a journal with one byte changed.
		content := encodeFile([][]byte{[]byte("first"), append([]byte("second"), data...)})
		content[int(at)%len(content)] ^= change
		if records, err := parse(content); err == nil && (len(records) != 2 || string(records[0]) != "first" || string(records[1]) != "second"+string(data)) {
			t.Fatalf("a change at %d gave %q", at, records)
		}
	})
}

func TestConcurrentAppendsAreAllKept(t *testing.T) {
	j, path := create(t)
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 20 {
				j.Append(fmt.Appendf(make([]byte, 2000), "%d-%d", writer, i))
				if err := j.Sync(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	records, err := Read(path)
	must(t, err)
	different := map[string]bool{}
	for _, record := range records {
		different[string(record)] = true
	}
	if len(records) != 160 || len(different) != 160 {
		t.Errorf("got %d records, %d different; want 160", len(records), len(different))
	}
}

func TestRewriteBoundsTheJournalAndClearsAFailure(t *testing.T) {
	j, path := create(t)
	for name, trouble := range map[string]func(){
		"growth": func() { j.Append(make([]byte, 2*slackBytes)) },
		"failure": func() {
			must(t, j.file.Close())
			j.Append([]byte("lost"))
			if j.Sync() == nil {
				t.Error("a record that was not written was reported as synced")
			}
		},
	} {
		trouble()
		if !j.WantsRewrite() {
			t.Errorf("%s: no rewrite is wanted", name)
		}
		must(t, j.Rewrite([][]byte{[]byte("kept")}))
		j.Append([]byte("later"))
		must(t, j.Sync())
		if got, err := read(path); got != "kept later" || err != nil || j.WantsRewrite() {
			t.Errorf("%s: got %q, %v; wants a rewrite: %t", name, got, err, j.WantsRewrite())
		}
	}
}
