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

// parent is a cgroup in which the groups of tasks are made. unified is set for version 2.
type parent struct {
	dir     string
	unified bool
}

// Parents says where to make cgroups, by controller.
type Parents map[string]parent

// Find returns this process's cgroups. root is "/", except in tests.
func Find(root string) Parents {
	own, _ := os.ReadFile(filepath.Join(root, "proc/self/cgroup")) // Without these files no cgroup is found.
	mounts, _ := os.ReadFile(filepath.Join(root, "proc/self/mountinfo"))
	found := Parents{}
	for line := range strings.Lines(string(own)) {
		// A line is ID:controllers:path, and in version 2 it names no controllers.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		unified := fields[1] == ""
		for _, controller := range controllers {
			dir, ok := groupFolder(string(mounts), fields[2], controller, unified)
			if !ok {
				continue
			}
			dir = filepath.Join(root, dir)
			if unified {
				dir = delegatedGroup(dir)
			}
			if slices.Contains(strings.Split(fields[1], ","), controller) || (unified && fileLists(dir, "cgroup.controllers", controller)) {
				found[controller] = parent{dir: dir, unified: unified}
			}
		}
	}
	return found
}

// groupFolder finds a group's folder from the text of mountinfo. In a container, only a part of the hierarchy may be mounted.
func groupFolder(mounts, group, controller string, unified bool) (string, bool) {
	// These fields of a line say which part of the hierarchy is mounted, and where.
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

// isDelegated reports whether systemd lets the service in a group manage it.
func isDelegated(dir string) bool {
	var value [1]byte
	n, err := unix.Getxattr(dir, "user.delegate", value[:])
	return err == nil && n == 1 && value[0] == '1'
}

// delegatedGroup returns the parent of the agent's group if systemd has delegated that one to it, and otherwise the group itself.
// In version 2 no group can hold both processes and limited groups, so systemd can put a service one level below its own.
func delegatedGroup(own string) string {
	above := filepath.Dir(own)
	// The group of user@UID.service is delegated to the user's own systemd, and not to the agent.
	if isDelegated(above) && !isDelegated(own) && !strings.HasPrefix(filepath.Base(above), "user@") {
		return above
	}
	return own
}

func fileLists(dir, file, word string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, file)) // A missing file lists nothing.
	return slices.Contains(strings.Fields(string(text)), word)
}

// enable lets groups below a parent have limits.
func (p parent) enable(controller string) error {
	const file = "cgroup.subtree_control"
	if !p.unified || fileLists(p.dir, file, controller) {
		return nil
	}
	// A group that has processes would accept cpu alone, and then be unable to have groups below it. So memory always goes with it.
	change := "+memory"
	if fileLists(p.dir, "cgroup.controllers", structs.ResourceCPU) {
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
		entries, _ := os.ReadDir(p.dir) // If it cannot be read, nothing could be removed either.
		for _, entry := range entries {
			rest, ours := strings.CutPrefix(entry.Name(), prefix)
			creator, _, _ := strings.Cut(rest, "-")
			if pid, err := strconv.Atoi(creator); ours && err == nil && unix.Kill(pid, 0) == unix.ESRCH {
				_ = unix.Rmdir(filepath.Join(p.dir, entry.Name())) // One that is in use is left for the next sweep.
			}
		}
	}
}
