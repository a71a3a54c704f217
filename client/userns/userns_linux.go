package userns

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	osuser "os/user"
	"strconv"
	"sync"
	"syscall"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"
)

// capabilities are what a supervisor needs in its namespace to mount, to make networks, and to handle the files and processes of other users.
var capabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE,
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_SETFCAP, unix.CAP_MKNOD,
	unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_KILL, unix.CAP_SYS_PTRACE,
}

// IsNeeded reports whether a supervisor needs a user namespace to mount anything.
func IsNeeded() bool { return os.Geteuid() != 0 }

// Start starts a command in a new user namespace. The process has no IDs until Start returns, so it must first wait for its parent.
func Start(command *exec.Cmd) error {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Cloneflags, command.SysProcAttr.AmbientCaps = syscall.CLONE_NEWUSER, capabilities
	if err := command.Start(); err != nil {
		return err
	}
	pid := command.Process.Pid
	if err := errors.Join(mapIDs(pid, "uid", os.Geteuid()), mapIDs(pid, "gid", os.Getegid())); err != nil {
		_ = command.Process.Kill() // Neither result adds anything to the error.
		_ = command.Wait()
		return fmt.Errorf("making a user namespace: %w", err)
	}
	return nil
}

// jobAttributes keep a terminal's Ctrl-C from a job's process, and end it with its parent.
func jobAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// mapIDs writes a process's map of one kind, "uid" or "gid". Without subordinate IDs, or if the helper refuses them, it maps only own.
func mapIDs(pid int, kind string, own int) error {
	if ranges := subordinateIDs("/etc/sub" + kind); len(ranges) > 0 {
		arguments := []string{strconv.Itoa(pid), strconv.Itoa(own), strconv.Itoa(own), "1"}
		for _, r := range ranges {
			arguments = append(arguments, fmt.Sprint(r.SubID), fmt.Sprint(r.SubID), fmt.Sprint(r.Count))
		}
		if exec.Command("new"+kind+"map", arguments...).Run() == nil {
			return nil
		}
	}
	if kind == "gid" {
		// The kernel demands this of an ordinary user, who could otherwise leave a group that is denied something.
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/setgroups", pid), []byte("deny"), 0); err != nil {
			return err
		}
	}
	return WriteMap(pid, kind, []user.IDMap{{ID: int64(own), ParentID: int64(own), Count: 1}})
}

// subordinateIDs returns this user's ranges in /etc/subuid or /etc/subgid. Both files go by the user's name or number.
func subordinateIDs(path string) []user.SubID {
	number := strconv.Itoa(os.Geteuid())
	name := number
	if known, err := osuser.LookupId(number); err == nil {
		name = known.Username
	}
	ranges, _ := user.ParseSubIDFileFilter(path, func(r user.SubID) bool { return r.Name == name || r.Name == number }) // A missing file has none.
	return ranges
}

// WriteMap sets the "uid" or "gid" map of a process in a new user namespace.
func WriteMap(pid int, kind string, ranges []user.IDMap) error {
	var text []byte
	for _, r := range ranges {
		text = fmt.Appendln(text, r.ID, r.ParentID, r.Count)
	}
	return os.WriteFile(fmt.Sprintf("/proc/%d/%s_map", pid, kind), text, 0)
}

// Mapping says which of this process's IDs stand for those of a container. Root there is this process's user, and the other
// IDs of its namespace follow from 1. The mapping is empty for the machine's real root, whose containers use its IDs as they are.
func Mapping() user.IdentityMapping { return mapping() }

var mapping = sync.OnceValue(func() user.IdentityMapping {
	uids, _ := user.CurrentProcessUIDMap() // A kernel without user namespaces has no such files.
	gids, _ := user.CurrentProcessGIDMap()
	if os.Geteuid() == 0 && (len(uids) == 0 || uids[0].Count == math.MaxUint32) {
		return user.IdentityMapping{}
	}
	return user.IdentityMapping{UIDMaps: numberFrom(int64(os.Geteuid()), uids), GIDMaps: numberFrom(int64(os.Getegid()), gids)}
})

// numberFrom maps 0 to own, and the following IDs to the rest of a namespace's.
func numberFrom(own int64, ranges []user.IDMap) []user.IDMap {
	numbered := []user.IDMap{{ParentID: own, Count: 1}}
	next := int64(1)
	add := func(from, to int64) {
		if from < to {
			numbered = append(numbered, user.IDMap{ID: next, ParentID: from, Count: to - from})
			next += to - from
		}
	}
	for _, r := range ranges {
		add(r.ID, min(r.ID+r.Count, own))
		add(max(r.ID, own+1), r.ID+r.Count)
	}
	return numbered
}
