package process

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// BootID changes when the machine restarts.
var BootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, a handle rests on the start time alone.
	return string(bytes.TrimSpace(id))
})

// The fields of /proc/PID/stat, counted from the one after the command's name.
const (
	statState     = 0
	statParent    = 1
	statGroup     = 2
	statFlags     = 6
	statStart     = 19
	statCodeStart = 23
	statEnvStart  = 47
	statEnvEnd    = 48
)

type stat []string

func readStat(pid int) (stat, bool) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	return fields, err == nil && len(fields) > statEnvEnd
}

func (s stat) number(field int) uint64 {
	n, _ := strconv.ParseUint(s[field], 10, 64) // The kernel wrote these digits.
	return n
}

func inspect(pid int) (tableRow, bool) {
	s, ok := readStat(pid)
	if !ok {
		return tableRow{}, false
	}
	return tableRow{
		identity: identity{pid: pid, start: s.number(statStart)},
		parent:   int(s.number(statParent)),
		group:    int(s.number(statGroup)),
		zombie:   s[statState] == "Z",
	}, true
}

func allProcesses() []tableRow {
	entries, _ := os.ReadDir("/proc") // Without /proc, only process groups are killed.
	var table []tableRow
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, ok := inspect(pid); ok {
				table = append(table, process)
			}
		}
	}
	return table
}

// environmentOf returns the environment that a process started with, if it can be read.
func environmentOf(pid int) []string {
	const exitingOrKernel = 0x4 | 0x200000 // PF_EXITING, PF_KTHREAD
	// A new orphan tends to be in the middle of an exec, when the file reads as empty or cut short. So read it until it is whole.
	var last []byte
	for range 200 {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		s, ok := readStat(pid)
		if err != nil || !ok || s.number(statFlags)&exitingOrKernel != 0 {
			break
		}
		// An exec sets the environment's bounds before the start of the code, so once that is set the length can be checked.
		// Some sandboxes show neither, and there two equal reads must do.
		whole := s.number(statCodeStart) != 0 && uint64(len(text)) == s.number(statEnvEnd)-s.number(statEnvStart)
		if whole || (len(text) > 0 && bytes.Equal(text, last) && text[len(text)-1] == 0) {
			return strings.Split(string(text), "\x00")
		}
		last = text
		time.Sleep(time.Millisecond)
	}
	return nil
}

// mainThreadChildren lists the children of the thread that orphans are given to. Some kernels have no such file.
var mainThreadChildren = sync.OnceValues(func() (*os.File, error) {
	return os.Open(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
})

// adoptedChildren returns some children of this process, which include all the orphans.
func adoptedChildren() []int {
	file, err := mainThreadChildren()
	if err != nil {
		return scanChildren(os.Getpid())
	}
	// The kernel may skip a child if the one before it is collected during the read. Two reads that agree are whole.
	var last []int
	for range maxScans {
		text, _ := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64)) // This cannot fail while this process lives.
		pids := parsePIDs(text)
		if slices.Equal(pids, last) {
			break
		}
		last = pids
	}
	return last
}

func childrenOf(pid int) []int {
	if _, err := mainThreadChildren(); err != nil {
		return scanChildren(pid)
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // A process that has gone has no children.
	var pids []int
	for _, thread := range threads {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		pids = append(pids, parsePIDs(text)...)
	}
	return pids
}

func parsePIDs(text []byte) []int {
	var pids []int
	for field := range bytes.FieldsSeq(text) {
		if pid, err := strconv.Atoi(string(field)); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
