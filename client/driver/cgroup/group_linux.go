package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

const (
	prefix = "weir-task-"
	// period and minQuota are in microseconds. The kernel takes no smaller quota.
	period, minQuota = 100_000, 1000
	// minMemory is enough to load a program, so that a limit which is too low shows as an OOM kill.
	minMemory     = 4 << 20
	removeTimeout = 5 * time.Second
)

// Group is one task's cgroups: one for each hierarchy in which it has a limit. A nil Group has none.
type Group struct {
	name    string
	parents []parent
	folders map[string]string
	// oomFile counts the OOM kills, if the group has the memory controller.
	oomFile string
}

// Make returns a group with as many of the limits as can be applied, or nil if the task has no limit. It calls unapplied for the rest.
func (ps Parents) Make(limits structs.Resources, unapplied func(resource string, why error)) *Group {
	var g *Group
	for _, controller := range controllers {
		if limits[controller] <= 0 {
			continue
		}
		if g == nil {
			g = &Group{name: fmt.Sprintf("%s%d-%s", prefix, os.Getpid(), rand.Text()), folders: map[string]string{}}
		}
		p, ok := ps[controller]
		if !ok {
			unapplied(controller, errNotDelegated)
		} else if err := g.limit(p, controller, limits[controller]); err != nil {
			unapplied(controller, err)
		}
	}
	return g
}

func (g *Group) dir(p parent) string { return filepath.Join(p.dir, g.name) }

// Folders maps where each of the group's folders belongs below a container's /sys/fs/cgroup to its path on the host.
// The keys are "" for version 2, and "cpu" and "memory" for version 1. Runtimes such as Java's and Go's read their limits there.
func (g *Group) Folders() map[string]string {
	if g == nil {
		return nil
	}
	return g.folders
}

// limit makes the group's folder in a parent if need be, and writes one controller's limit there.
func (g *Group) limit(p parent, controller string, amount int64) error {
	p, err := p.prepare(controller)
	if err != nil {
		return err
	}
	dir := g.dir(p)
	if !slices.Contains(g.parents, p) {
		if err := unix.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("cannot make a cgroup in %s: %w", p.dir, err)
		}
		g.parents = append(g.parents, p)
	}
	if p.unified {
		// Even with only a CPU limit the task is outside the agent's group, where its OOM kills would otherwise be counted.
		g.folders[""], g.oomFile = dir, filepath.Join(dir, "memory.events")
	} else {
		g.folders[controller] = dir
	}
	if controller == structs.ResourceCPU {
		return limitCPU(dir, p.unified, amount)
	}
	bytes := strconv.FormatInt(max(amount, minMemory), 10)
	limit, swapLimit, swap := "memory.max", "memory.swap.max", "0"
	if !p.unified {
		limit, swapLimit, swap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
		g.oomFile = filepath.Join(dir, "memory.oom_control")
	}
	if err := write(dir, limit, bytes); err != nil {
		return err
	}
	_ = write(dir, swapLimit, swap) // Not every kernel accounts for swap.
	return nil
}

func limitCPU(dir string, unified bool, thousandths int64) error {
	quota := strconv.FormatInt(max(thousandths*(period/1000), minQuota), 10)
	if unified {
		return write(dir, "cpu.max", quota+" "+strconv.Itoa(period))
	}
	if err := write(dir, "cpu.cfs_period_us", strconv.Itoa(period)); err != nil {
		return err
	}
	// Version 1 refuses a quota above its parent's. That does no harm, since the parent's is then the tighter limit.
	if err := write(dir, "cpu.cfs_quota_us", quota); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

func write(dir, file, text string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644)
}

// Entry holds a group's files open, so that a thread can enter the group when it no longer sees the host's files.
type Entry struct {
	// Unified, if set, is the group of version 2, to start the process in.
	Unified *os.File
	// threads are the "tasks" files of the groups of version 1.
	threads []*os.File
}

// Open returns an entry to the group, which the caller must close.
func (g *Group) Open() (entry Entry, err error) {
	if g == nil {
		return entry, nil
	}
	for _, p := range g.parents {
		if p.unified {
			entry.Unified, err = os.Open(g.dir(p))
		} else {
			var threads *os.File
			threads, err = os.OpenFile(filepath.Join(g.dir(p), "tasks"), os.O_WRONLY, 0)
			entry.threads = append(entry.threads, threads)
		}
		if err != nil {
			entry.Close()
			return Entry{}, fmt.Errorf("opening the task's cgroup: %w", err)
		}
	}
	return entry, nil
}

// Enter permanently moves the calling thread into the groups of version 1, so that its children start there.
// The kernel counts memory and picks OOM victims by a process's main thread, so the rest of this process is not at risk.
func (e Entry) Enter() error {
	for _, threads := range e.threads {
		if _, err := threads.WriteString("0"); err != nil {
			return fmt.Errorf("entering the task's cgroup: %w", err)
		}
	}
	return nil
}

func (e Entry) Close() {
	for _, file := range append(e.threads, e.Unified) {
		_ = file.Close() // Closing a nil file only returns an error.
	}
}

// OOMKilled reports whether the kernel has killed a member for want of memory.
func (g *Group) OOMKilled() bool {
	if g == nil || g.oomFile == "" {
		return false
	}
	text, _ := os.ReadFile(g.oomFile) // If it cannot be read, no kill is known.
	for line := range strings.Lines(string(text)) {
		if count, ok := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); ok {
			return count != "0"
		}
	}
	return false
}

// Remove kills whatever is left in the group, and removes it.
func (g *Group) Remove() (err error) {
	if g == nil {
		return nil
	}
	for _, p := range g.parents {
		err = errors.Join(err, remove(g.dir(p)))
	}
	return err
}

// remove kills a group's processes, and retries until the kernel lets the folder be removed.
func remove(dir string) error {
	for start, pause := time.Now(), time.Millisecond; ; pause *= 2 {
		err := os.Remove(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Since(start) > removeTimeout {
			return err
		}
		members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // The next round tries again.
		for member := range strings.FieldsSeq(string(members)) {
			// This process is listed until the thread that started the task has gone.
			if pid, err := strconv.Atoi(member); err == nil && pid > 0 && pid != os.Getpid() {
				_ = unix.Kill(pid, unix.SIGKILL) // It may be gone already.
			}
		}
		time.Sleep(pause)
	}
}
