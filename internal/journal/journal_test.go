package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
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

// readDamaged reads a copy of a journal, less most of its reserve, after damage has been done to it.
func readDamaged(t *testing.T, j *Journal, damage func([]byte) []byte) (string, error) {
	content, err := os.ReadFile(j.path)
	must(t, err)
	must(t, os.WriteFile(j.path+".copy", damage(content[:j.end+64]), 0o600))
	return read(j.path + ".copy")
}

func TestDamageBeforeTheLastSyncIsRefusedAndAfterItIsATornTail(t *testing.T) {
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
		if got, err := readDamaged(t, j, func(content []byte) []byte { return content[:at] }); got != want || err != nil {
			t.Errorf("cut at %d: got %q, %v; want %q", at, got, err, want)
		}
	}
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
