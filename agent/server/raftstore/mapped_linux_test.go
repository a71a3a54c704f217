package raftstore

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/testenv"
)

func TestTheLogsFileDoesNotStayInMemory(t *testing.T) {
	testenv.Slow(t)
	s := storeWith(t, t.TempDir(), 48, mib)
	for index := range uint64(48) {
		check(t, s.Logs.GetLog(index+1, new(raft.Log)))
	}
	mappings, err := os.ReadFile("/proc/self/smaps")
	check(t, err)
	_, mapping, _ := strings.Cut(string(mappings), s.bolt.path+"\n")
	_, mapping, _ = strings.Cut(mapping, "\nRss:")
	var kib int
	_, err = fmt.Sscan(mapping, &kib)
	check(t, err)
	if kib<<10 > 3*mappedBytes {
		t.Errorf("%d KiB are resident", kib)
	}
}
