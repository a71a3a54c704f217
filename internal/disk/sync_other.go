//go:build !linux

package disk

// SyncAll only flushes the drive's cache, since no call here waits for a whole file system. Each file must have been handed to the drive.
func SyncAll(dir string) error { return Sync(dir) }
