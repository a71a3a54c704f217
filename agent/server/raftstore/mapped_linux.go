package raftstore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// releasePages takes the pages of a mapped file out of the process's resident memory. They stay in the kernel's cache.
// The file must not be unmapped meanwhile. raft-boltdb does not say where it is mapped, so the kernel is asked.
func releasePages(path string) {
	absolute, _ := filepath.Abs(path)
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if at := strings.IndexByte(line, '/'); at < 0 || line[at:] != resolved+"\n" {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x r--s", &start, &end); err == nil {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED) // It is only advice.
		}
	}
}
