// Package limittest tests a limit from both sides: the largest input that passes, and the smallest that is refused. Start with Edge.
package limittest

import (
	"runtime"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
)

// Lower sets a limit until the test ends. Limits are global, so the test cannot be a parallel one.
func Lower(t *testing.T, limit *limits.Limit, most int) {
	t.Setenv("WEIR_LOWERED_LIMIT", limit.Name) // That makes the testing package refuse a parallel test.
	usual := limit.Max
	t.Cleanup(func() { limit.Max = usual })
	limit.Max = most
}

// Edge calls try with 0, for input that is just within the limit, and with 1, for the smallest input beyond it. The first must pass,
// and the second must fail with an error that names the limit. Neither may allocate more than mebibytes.
func Edge(t *testing.T, limit limits.Limit, mebibytes uint64, try func(over int) error) {
	t.Helper()
	if err := checkAllocated(t, limit, mebibytes, func() error { return try(0) }); err != nil {
		t.Errorf("just within %s: %.300v", limit.Name, err)
	}
	Refused(t, limit, mebibytes, func() error { return try(1) })
}

// Refused requires that try fails with an error that names the limit, and allocates no more than mebibytes.
func Refused(t *testing.T, limit limits.Limit, mebibytes uint64, try func() error) {
	t.Helper()
	if err := checkAllocated(t, limit, mebibytes, try); err == nil || !strings.Contains(err.Error(), "exceeds the limit "+limit.Name) {
		t.Errorf("beyond %s: got %.300v", limit.Name, err)
	}
}

// checkAllocated calls try, and fails the test if it allocates more than mebibytes. It
// counts for the whole process, so the test cannot be a parallel one.
func checkAllocated(t *testing.T, limit limits.Limit, mebibytes uint64, try func() error) error {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := try()
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > mebibytes {
		t.Errorf("at %s, %d MiB were allocated, and %d are allowed", limit.Name, allocated, mebibytes)
	}
	return err
}
