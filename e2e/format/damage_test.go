package format

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func half(data []byte) []byte { return data[:len(data)/2] }

// flipBitsIn returns a function that flips a bit in each occurrence of a text.
func flipBitsIn(text string) func([]byte) []byte {
	return func(data []byte) []byte {
		changed := []byte(text)
		changed[len(changed)-1] ^= 1
		return bytes.ReplaceAll(data, []byte(text), changed)
	}
}

func TestDamagedDataIsRefusedWithItsNameAndARemedy(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.unpack(formatOne(serverFile))
	for _, test := range []struct {
		file   string
		damage func([]byte) []byte
	}{
		{"raft.db", func(data []byte) []byte { return data[:1<<20] }},
		{"raft.db", func([]byte) []byte { return nil }},
		{"raft.db", flipBitsIn("midway")},
		{"raft.db", flipBitsIn("CurrentTerm")},
		{"raft.db", func(data []byte) []byte {
			return slices.Concat(data[:1<<14], bytes.Repeat([]byte{0xff}, len(data)-1<<14))
		}},
		{"raft.journal", half},
		{"raft.journal", flipBitsIn("reader")},
		{"snapshots/*/state.bin", half},
		{"snapshots/*/state.bin", flipBitsIn("midway")},
		{"snapshots/*/meta.json", half},
		{"snapshots/*/meta.json", flipBitsIn(`"Suffrage":0`)},
	} {
		path := s.only(filepath.Join("server/server", test.file))
		sound, err := os.ReadFile(path)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(path, test.damage(sound), 0o600))
		s.Run(1, slices.Concat([]string{"agent", "-http-addr", "127.0.0.1:0"}, s.serverFlags())...).
			Says(filepath.Base(path), "move the folder", "snapshot restore").Lacks("panic", "goroutine")
		harness.Must(t, os.WriteFile(path, sound, 0o600))
	}

	// The refusals have left the other files intact, and a refused backup leaves the state intact.
	server := s.startServer()
	backup, err := os.ReadFile(formatOne(backupFile))
	harness.Must(t, err)
	flipped := slices.Clone(backup)
	flipped[len(flipped)/2] ^= 1
	before := server.show(t, "/v1/nodes")
	for _, damaged := range [][]byte{half(backup), flipped} {
		harness.Must(t, os.WriteFile(s.path("bad.backup"), damaged, 0o600))
		server.Run(1, "operator", "snapshot", "restore", "bad.backup").Says("nothing was changed", "it is damaged", "an earlier backup")
	}
	server.expect(t, listing{"/v1/nodes": before})
}
