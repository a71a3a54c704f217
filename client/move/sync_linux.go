package move

import (
	"os"
)

// syncFile does nothing, because one disk.SyncAll is far faster than a sync of each of many small files.
func syncFile(*os.File) error { return nil }
