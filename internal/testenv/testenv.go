// Package testenv gives a test what it needs of the machine, such as a process or mounts of its own.
// Every skip goes through Lacks, Slow or OnRequest, so that none goes unnoticed.
package testenv

import (
	"os"
	"testing"
)

// Lacks skips a test because the machine lacks something. In CI it fails the test instead, since a skip there would go unseen.
func Lacks(t testing.TB, what string, why error) {
	t.Helper()
	if os.Getenv("WEIR_CI") != "" {
		t.Fatalf("needs %s: %v", what, why)
	}
	t.Skipf("needs %s: %v", what, why)
}

// Slow leaves a test out of `make test-fast`. It is for one that takes a second or more.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow, so left out by -short")
	}
}

// OnRequest skips a test unless a flag or a variable has requested it. how names that flag or variable.
func OnRequest(t testing.TB, requested bool, how string) {
	t.Helper()
	if !requested {
		t.Skip("runs only with " + how)
	}
}
