package cgroup

import (
	"errors"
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

const (
	// slice is the systemd slice in which the manual's unit runs the agent.
	slice = "weir.slice"
	// tasksGroup lies beside the agent's group, and holds those of the tasks. systemd turns a controller off in a group of its own
	// when no unit there needs it, and every limit below would be lost. The kernel refuses that while this level uses the controller.
	tasksGroup = "weir-tasks"
)

// parent is a cgroup in which the groups of tasks are made.
type parent struct {
	dir string
	// unified is set for version 2.
	unified bool
	// ofLogin is set if dir belongs to a user's login, and so is only the place from which to ask systemd for a real parent.
	ofLogin bool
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
			switch above := filepath.Dir(dir); {
			case slices.Contains(strings.Split(fields[1], ","), controller):
				found[controller] = parent{dir: dir}
			case !unified:
				continue
			case isSetAside(above, dir) && fileLists(above, "cgroup.controllers", controller):
				found[controller] = parent{dir: filepath.Join(above, tasksGroup), unified: true}
			case strings.HasPrefix(fields[2], "/user.slice/") && fileLists(dir, "cgroup.controllers", structs.ResourceMemory):
				found[controller] = parent{dir: dir, unified: true, ofLogin: true}
			case fileLists(dir, "cgroup.controllers", controller):
				found[controller] = parent{dir: dir, unified: true}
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

// isSetAside reports whether the group above the agent's own is Weir's to make groups in.
//
// In version 2 no group can hold both processes and limited groups. So the tasks' groups cannot lie below the one in which systemd starts
// the agent, or the next start would fail with EBUSY. DelegateSubgroup= solves that from systemd 254 on, and a slice does so in any version.
func isSetAside(above, own string) bool {
	name := filepath.Base(above)
	// The group of user@UID.service is delegated to the user's own systemd, and not to the agent.
	return name == slice || (isDelegated(above) && !isDelegated(own) && !strings.HasPrefix(name, "user@"))
}

func fileLists(dir, file, word string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, file)) // A missing file lists nothing.
	return slices.Contains(strings.Fields(string(text)), word)
}

// prepare returns a parent below which groups can have a controller's limit.
func (p parent) prepare(controller string) (_ parent, err error) {
	if !p.unified {
		return p, nil
	}
	if p.ofLogin {
		if p, err = leaveLogin(p.dir); err != nil {
			return p, err
		}
	}
	if err := enable(p.dir, controller); err != nil {
		return p, fmt.Errorf("%w: %w", errNotDelegated, err)
	}
	return p, nil
}

var errNotDelegated = errors.New("the agent has no cgroup in which it may set that; the unit in docs/operate/cluster.md gives it one")

// enable turns a controller on for the groups below one of version 2. It makes the tasksGroup, which systemd may remove whenever it is empty.
func enable(dir, controller string) error {
	const file = "cgroup.subtree_control"
	if fileLists(dir, file, controller) {
		return nil
	}
	if filepath.Base(dir) == tasksGroup {
		if err := enable(filepath.Dir(dir), controller); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if !fileLists(dir, "cgroup.controllers", controller) {
		return fmt.Errorf("%s lacks the controller", dir)
	}
	// A group that has processes would accept cpu alone, and then be unable to have groups below it. So memory always goes with it.
	if fileLists(dir, "cgroup.controllers", structs.ResourceCPU) {
		return write(dir, file, "+cpu +memory")
	}
	return write(dir, file, "+memory")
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
