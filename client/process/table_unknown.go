//go:build !linux && !darwin

package process

// Where the process table cannot be read, a tree is its process group.

func inspect(int) (tableRow, bool) { return tableRow{}, false }

func allProcesses() []tableRow { return nil }
