package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestSupervisorsThatShareALogKeepOneOlderFile(t *testing.T) {
	limittest.Lower(t, &limits.SupervisorLogBytes, 2)
	path := filepath.Join(t.TempDir(), "supervisor.log")
	var logs [2]rotatingLog
	for i := range logs {
		file, err := openStderr(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		logs[i] = rotatingLog{file, path}
	}
	for i, want := range []string{"|a", "|ab", "|abc", "abc|d", "abc|de", "abc|def", "def|g"} {
		_, err := logs[i%2].Write([]byte{'a' + byte(i)})
		older, _ := os.ReadFile(path + ".1")
		newer, readErr := os.ReadFile(path)
		if got := string(older) + "|" + string(newer); got != want || cmp.Or(err, readErr) != nil {
			t.Fatalf("got %q and %v, want %q", got, cmp.Or(err, readErr), want)
		}
	}
}
