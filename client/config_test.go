package client

import (
	"math"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestTheFileLimitCapsTasksWithAWarning(t *testing.T) {
	for files, want := range map[uint64]int{20: 1, 256: 27, 1024: defaultMaxTasks, math.MaxUint64: defaultMaxTasks} {
		var log strings.Builder
		got := fitFiles(defaultMaxTasks, files, false, hclog.New(&hclog.LoggerOptions{Output: &log}))
		if warned := strings.Contains(log.String(), "ulimit -n"); got != want || warned != (want < defaultMaxTasks) {
			t.Errorf("with %d files: got %d tasks, want %d; logged %q", files, got, want, &log)
		}
	}
}

func TestNetworksTakeTheirShareOfTheFileLimit(t *testing.T) {
	for files, want := range map[uint64]int{20: 1, 1024: 46, 4096: defaultMaxTasks, math.MaxUint64: defaultMaxTasks} {
		if got := fitFiles(defaultMaxTasks, files, true, hclog.NewNullLogger()); got != want {
			t.Errorf("with %d files: got %d tasks, want %d", files, got, want)
		}
	}
}
