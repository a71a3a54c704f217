package harness

import "syscall"

// childAttributes give a command its own process group, and end it with a test that is killed or times out.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
