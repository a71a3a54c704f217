package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/weirflow/weir/e2e/harness"
)

// Clock is the time of day of one agent and its supervisors, if they run the binary of SkewableBinary with Variable set.
// It is a file with the seconds by which that is ahead of the machine's. The monotonic clock stays as it is, as when NTP steps a clock.
type Clock struct{ file string }

// NewClock returns a clock that is right.
func NewClock(file string) (*Clock, error) {
	return &Clock{file}, os.WriteFile(file, make([]byte, 8), 0o600)
}

// Variable is what the agent needs in its environment. Package skew reads it.
func (c *Clock) Variable() string { return "TEST_CLOCK_FILE=" + c.file }

// Set makes the clock jump, so that it is ahead by some whole seconds, or behind if they are negative.
func (c *Clock) Set(ahead time.Duration) error {
	// The file is mapped, so it must never be shorter.
	file, err := os.OpenFile(c.file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, int64(ahead/time.Second)), file.Close())
}

// SkewableBinary returns the path of a weir that has package skew linked in.
var SkewableBinary = sync.OnceValues(func() (string, error) {
	if platform := runtime.GOOS + "/" + runtime.GOARCH; platform != "linux/amd64" {
		return "", fmt.Errorf("package skew is not written for %s: %w", platform, errors.ErrUnsupported)
	}
	return harness.BuildWith("github.com/weirflow/weir/e2e/cluster/machine/skew")
})
