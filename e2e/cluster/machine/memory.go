package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Memory is a cgroup of version 1 or 2 whose processes share a cap, without swap.
type Memory struct {
	dir   string
	files cgroupFiles
}

// cgroupFiles names the files that differ between the versions.
type cgroupFiles struct{ limit, swap, events string }

var (
	version1 = cgroupFiles{"memory.limit_in_bytes", "memory.swappiness", "memory.oom_control"}
	version2 = cgroupFiles{"memory.max", "memory.swap.max", "memory.events"}
)

// NewMemory makes a cgroup. Under version 1 it lies below the test's own. Under version 2 it usually lies beside or above that,
// and so outside the test's own limits. It first clears up the cgroups that killed tests have left there.
func NewMemory(size int64) (*Memory, error) { return newMemory("/", size) }

func newMemory(root string, size int64) (*Memory, error) {
	parent, files, err := parentCgroup(root)
	if err != nil {
		return nil, err
	}
	removeOrphans(parent)
	m := &Memory{files: files}
	if m.dir, err = os.MkdirTemp(parent, fmt.Sprintf("%s%d-", namePrefix(), os.Getpid())); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(m.dir, files.limit), strconv.AppendInt(nil, size, 10), 0o600); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	_ = os.WriteFile(filepath.Join(m.dir, files.swap), []byte("0"), 0o600) // A kernel without swap has no such file.
	return m, nil
}

// namePrefix begins a cgroup's name, which goes on with its test's PID. It names the PID namespace, outside which that PID means nothing.
func namePrefix() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid") // A kernel without such namespaces has no link.
	return "weir-test-" + strings.Trim(namespace, "pid:[]") + "-"
}

// removeOrphans removes the cgroups of tests that are dead. It kills what they have left running, such as a frozen supervisor.
func removeOrphans(parent string) {
	entries, _ := os.ReadDir(parent) // Making a cgroup there will report the error.
	format := namePrefix() + "%d-"
	for _, entry := range entries {
		var owner int
		if _, err := fmt.Sscanf(entry.Name(), format, &owner); err != nil || !errors.Is(syscall.Kill(owner, 0), syscall.ESRCH) {
			continue
		}
		orphan := Memory{dir: filepath.Join(parent, entry.Name())}
		_ = orphan.remove(orphan.killAll) // Another test may be removing it too.
	}
}

func (m *Memory) killAll() {
	listed, _ := os.ReadFile(filepath.Join(m.dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(listed)) {
		// A process of another PID namespace is listed as 0, which to kill means the caller's own group.
		if pid, _ := strconv.Atoi(field); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended by itself.
		}
	}
}

// parentCgroup returns the cgroup in which to make another. Under version 2, one that has processes cannot hand
// the memory controller on, unless it is the root. So there it is the nearest at or above the test's own that does.
func parentCgroup(root string) (string, cgroupFiles, error) {
	own, err := os.ReadFile(filepath.Join(root, "proc/self/cgroup"))
	mounted, unified := filepath.Join(root, "sys/fs/cgroup"), ""
	for line := range strings.Lines(string(own)) {
		// A line is ID:controllers:path, and in version 2 it names no controllers.
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			return filepath.Join(mounted, "memory", fields[2]), version1, nil
		case fields[1] == "":
			unified = filepath.Join(mounted, fields[2])
		}
	}
	for dir := unified; strings.HasPrefix(dir, mounted); dir = filepath.Dir(dir) {
		if handedOn, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control")); slices.Contains(strings.Fields(string(handedOn)), "memory") {
			return dir, version2, nil
		}
	}
	return "", cgroupFiles{}, errors.Join(errors.New("no cgroup has the memory controller"), err)
}

// Confine has a command enter the cgroup before its program starts, so that all of its memory and its children count.
func (m *Memory) Confine(cmd *exec.Cmd) {
	cmd.Args = slices.Concat([]string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(m.dir, "cgroup.procs"), cmd.Path}, cmd.Args[1:])
	cmd.Path = "/bin/sh"
}

// Kills counts the processes that the kernel has killed for want of memory.
func (m *Memory) Kills() int { return numberAfter("\noom_kill ", filepath.Join(m.dir, m.files.events)) }

// PeakBytes returns the most memory that a live process has had, or zero if the system does not tell.
func PeakBytes(pid int) int {
	return numberAfter("VmHWM:", filepath.Join("/proc", strconv.Itoa(pid), "status")) << 10
}

// numberAfter returns the number that follows a word in a file, or zero.
func numberAfter(word, file string) int {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), word)
	number, _ := strconv.Atoi(append(strings.Fields(rest), "")[0])
	return number
}

// Close removes the cgroup. It waits for processes that have been killed and have yet to leave.
func (m *Memory) Close() error { return m.remove(func() {}) }

// remove calls whileBusy each time that the cgroup still has processes.
func (m *Memory) remove(whileBusy func()) error {
	err := os.Remove(m.dir)
	for end := time.Now().Add(time.Minute); errors.Is(err, syscall.EBUSY) && time.Now().Before(end); err = os.Remove(m.dir) {
		whileBusy()
		time.Sleep(5 * time.Millisecond)
	}
	return err
}
