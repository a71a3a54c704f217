package agent

import (
	"os"
	"path/filepath"
)

// scratchParent is where an agent without a data folder makes its temporary one. Empty is the system's own choice.
// On macOS containers run in a virtual machine, which by default sees the user's home but not always $TMPDIR.
func scratchParent(goos string) string {
	cache, err := os.UserCacheDir()
	if goos != "darwin" || err != nil {
		return ""
	}
	parent := filepath.Join(cache, "weir")
	if os.MkdirAll(parent, 0o700) != nil {
		return ""
	}
	return parent
}
