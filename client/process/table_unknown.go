//go:build !linux && !darwin

package process

// Where the process table cannot be read, a tree is its process group.

func inspect(int) (info, bool) { return info{}, false }

func allProcesses() []info { return nil }
