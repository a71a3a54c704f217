//go:build !linux

package task

import (
	"errors"
	"os"
)

// Outside Linux an engine runs in a virtual machine, which no mount of the host's reaches.
func rootOfEngine(string) (root string, ok bool) { return "", false }

func mountPin(*os.File, string) error { return errors.ErrUnsupported }

func unmountPin(string) {}

func mountTmpfs(string, int64) error { return errors.ErrUnsupported }

func checkTmpfs(string) error { return errors.New("is not on Linux") }

func engineHasMount(_, _ string) bool { return false }
