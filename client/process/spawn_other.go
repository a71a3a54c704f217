//go:build !linux || !(amd64 || arm64)

package process

import (
	"fmt"
	"os"
	"syscall"
)

// CanConfine says whether this system honours Confinement and has StartInit.
const CanConfine = false

func prepareSpawn() {}

// spawn starts a process from the calling thread. It raises the oom_score_adj only after the exec, and so misses a child that is forked at once.
func spawn(command Command) (pid int, err error) {
	attr := &syscall.SysProcAttr{Setpgid: true, Credential: command.Privileges.User}
	startIn(command.Cgroup, attr)
	pid, err = syscall.ForkExec(command.Path, command.Argv, &syscall.ProcAttr{
		Dir: command.Dir, Env: command.Env, Files: command.Files, Sys: attr,
	})
	if err == nil {
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte(oomScore), 0) // Only Linux has the file.
	}
	return pid, err
}
