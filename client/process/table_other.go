//go:build !linux

package process

// Outside Linux orphans go to init, so a tree is its process group and the descendants of its main process.

func becomeSubreaper() error { return nil }

func withholdCapabilities() {}

func adoptedChildren() []int { return nil }

func environmentOf(int) []string { return nil }

func childrenOf(pid int) []int { return scanChildren(pid) }

// BootID is empty, as only Linux has one. Start times here are read from the calendar.
func BootID() string { return "" }
