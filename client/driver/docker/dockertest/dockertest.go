// Package dockertest names the engine that tests may use, which is never the machine's usual one.
package dockertest

import (
	"os"
	"testing"
)

// Image is the BusyBox image that the engine has.
const Image = "localhost/busybox:test"

// Host returns the engine's address. Without one it skips the test, or in CI fails it.
func Host(t testing.TB) string {
	t.Helper()
	const message = "needs a container engine in WEIR_TEST_DOCKER_HOST: run it under .ci/with-engine"
	host := os.Getenv("WEIR_TEST_DOCKER_HOST")
	if host == "" && os.Getenv("WEIR_CI") != "" {
		t.Fatal(message)
	}
	if host == "" {
		t.Skip(message)
	}
	return host
}
