//go:build !linux

package raftstore

// releasePages leaves a mapped file's pages to the system, which takes them when it needs the memory.
func releasePages(string) {}
