package agent

import (
	"os"
	"strings"
	"testing"
)

func TestOnMacOSTheScratchFolderLiesInTheHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	parent := scratchParent("darwin")
	if _, err := os.Stat(parent); err != nil || !strings.HasPrefix(parent, home) {
		t.Errorf("it lies in %q: %v", parent, err)
	}
	if parent := scratchParent("linux"); parent != "" {
		t.Errorf("on Linux it lies in %q", parent)
	}
}
