package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

// controllers have the names of the resources that they limit.
var controllers = []string{structs.ResourceCPU, structs.ResourceMemory}

// parent is a cgroup in which tasks' own are made.
type parent struct {
	dir     string
	unified bool
}

// Parents says where to make cgroups, by controller.
type Parents map[string]parent

// Find returns this process's cgroups. root is "/", except in tests.
func Find(root string) Parents {
	own, _ := os.ReadFile(filepath.Join(root, "proc/self/cgroup")) // no file, no cgroups
	mounts, _ := os.ReadFile(filepath.Join(root, "proc/self/mountinfo"))
	found := Parents{}
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		unified := fields[1] == ""
		for _, controller := range controllers {
			dir, ok := locate(string(mounts), fields[2], controller, unified)
			dir = filepath.Join(root, dir)
			switch {
			case !ok:
			case !unified && slices.Contains(strings.Split(fields[1], ","), controller):
				found[controller] = parent{dir: dir}
			case unified:
				// Version 2 lets no group hold both processes and limited groups. So systemd can put a service one level down in its own.
				if isDelegated(filepath.Dir(dir)) && !isDelegated(dir) && !isManager(filepath.Dir(dir)) {
					dir = filepath.Dir(dir)
				}
				if lists(dir, "cgroup.controllers", controller) {
					found[controller] = parent{dir: dir, unified: true}
				}
			}
		}
	}
	return found
}

// locate returns the folder of a group. In a container, only a part of the hierarchy may be mounted.
func locate(mounts, group, controller string, unified bool) (string, bool) {
	const top, point = 3, 4
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) <= point || len(system) < 3 {
			continue
		}
		matches := system[0] == "cgroup" && slices.Contains(strings.Split(system[2], ","), controller)
		if unified {
			matches = system[0] == "cgroup2"
		}
		if below, err := filepath.Rel(mount[top], group); matches && err == nil && filepath.IsLocal(below) {
			return filepath.Join(mount[point], below), true
		}
	}
	return "", false
}

// isDelegated reports whether systemd has left a group to the service that it holds.
func isDelegated(dir string) bool {
	var value [1]byte
	n, err := unix.Getxattr(dir, "user.delegate", value[:])
	return err == nil && n == 1 && value[0] == '1'
}

// isManager reports whether a group is left to a user's own systemd, and so not to the agent.
func isManager(dir string) bool { return strings.HasPrefix(filepath.Base(dir), "user@") }

func lists(dir, file, word string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, file)) // no file lists nothing
	return slices.Contains(strings.Fields(string(text)), word)
}

// enable lets groups below a parent have limits.
func (p parent) enable(controller string) error {
	const file = "cgroup.subtree_control"
	if !p.unified || lists(p.dir, file, controller) {
		return nil
	}
	// On its own, cpu would be accepted by a group that has processes, and leave it unable to have any below it.
	change := "+memory"
	if lists(p.dir, "cgroup.controllers", structs.ResourceCPU) {
		change = "+cpu +memory"
	}
	if err := write(p.dir, file, change); err != nil {
		return fmt.Errorf("the agent's cgroup is not delegated to it: %w", err)
	}
	return nil
}

// Sweep removes the empty groups of processes that have died.
func (ps Parents) Sweep() {
	for _, p := range ps {
		entries, _ := os.ReadDir(p.dir) // then none could be removed either
		for _, entry := range entries {
			rest, ours := strings.CutPrefix(entry.Name(), prefix)
			maker, _, _ := strings.Cut(rest, "-")
			if pid, err := strconv.Atoi(maker); ours && err == nil && unix.Kill(pid, 0) == unix.ESRCH {
				_ = unix.Rmdir(filepath.Join(p.dir, entry.Name())) // one that is in use is left for the next time
			}
		}
	}
}
