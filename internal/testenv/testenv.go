// Package testenv gives a test what it needs of the machine, and decides what becomes of it if the machine cannot.
package testenv

import (
	"os"
	"testing"
)

// Lacks skips a test for want of something, or in CI fails it, since a skip there would go unseen.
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

// OnRequest skips a test that runs only when a flag or a variable asks for it. how says what does.
func OnRequest(t testing.TB, requested bool, how string) {
	t.Helper()
	if !requested {
		t.Skip("runs only with " + how)
	}
}
