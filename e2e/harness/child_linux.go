package harness

import "syscall"

// childAttributes gives a command its own process group, and has the kernel kill it if the test is killed or times out.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
