// Package dockertest names the engine that tests may use, which is never the machine's usual one.
package dockertest

import (
	"errors"
	"os"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

// Image is the BusyBox image that the engine has.
const Image = "localhost/busybox:test"

// Host returns the engine's address. Without one it skips the test, or in CI fails it.
func Host(t testing.TB) string {
	t.Helper()
	host := os.Getenv("WEIR_TEST_DOCKER_HOST")
	if host == "" {
		testenv.Lacks(t, "a container engine", errors.New("WEIR_TEST_DOCKER_HOST is not set; run it under .ci/with-engine"))
	}
	return host
}
