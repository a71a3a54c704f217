package vm

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

const (
	// Files is the machine's folder that has the files given to Boot.
	Files = "/srv/files"
	// commandTimeout ends a command within the machine, and silenceTimeout gives up on the machine itself.
	commandTimeout, silenceTimeout = 3 * time.Minute, 10 * time.Minute
	// endMarker comes before a command's exit code.
	endMarker = "the command has ended with "
)

// Machine is a running virtual machine. It runs one command at a time.
type Machine struct {
	qemu    *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
	console string
}

// Boot starts a release of Debian, such as "bookworm", with a copy of the folder files. It stops at the test's end.
// The first use of a cache installs the release there, which needs root and Debian's mirror.
func Boot(t *testing.T, cache, release, files string) *Machine {
	if runtime.GOARCH != "amd64" {
		testenv.Lacks(t, "an amd64 machine", fmt.Errorf("this is %s", runtime.GOARCH))
	}
	needs(t, "qemu-system-x86_64", "tar")
	dir, scratch := system(t, cache, release), t.TempDir()
	run(t, scratch, "tar", "-cf", "files.tar", "-C", files, ".")
	m := &Machine{console: filepath.Join(scratch, "console")}
	m.qemu = exec.Command("qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2048", "-nodefaults", "-display", "none", "-nic", "none",
		"-no-reboot", "-snapshot", "-kernel", dir+"/kernel", "-initrd", dir+"/initrd",
		"-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 fsck.mode=skip systemd.wants=test-shell.service",
		"-drive", "if=virtio,format=raw,file="+dir+"/disk", "-drive", "if=virtio,format=raw,file=files.tar",
		"-serial", "file:console", "-chardev", "stdio,id=shell", "-device", "virtio-serial", "-device", "virtserialport,chardev=shell,name=shell")
	m.qemu.Dir, m.qemu.Stderr, m.qemu.SysProcAttr = scratch, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := m.qemu.StdinPipe()
	harness.Must(t, err)
	out, err := m.qemu.StdoutPipe()
	harness.Must(t, err)
	m.in, m.out = in, bufio.NewReader(out)
	harness.Must(t, m.qemu.Start())
	t.Cleanup(func() {
		m.kill()
		_ = m.qemu.Wait() // It was killed.
	})
	m.Run(t, "mkdir "+Files+"; tar -xf /dev/vdb --no-same-owner -C "+Files+"; chmod -R a+rX "+Files)
	return m
}

func (m *Machine) kill() { _ = m.qemu.Process.Kill() } // It may have ended by itself.

// Run runs shell commands in /root, and returns what they print. If one fails, the test ends and shows the journal.
// What they export stays set for later calls.
func (m *Machine) Run(t *testing.T, commands string) string {
	t.Helper()
	printed, code := m.exchange(t, "touch /run/exported; . /run/exported; cd\n"+commands+"\nexport -p > /run/exported")
	if code != "0" {
		journal, _ := m.exchange(t, "journalctl -n 25 --no-hostname -u weir -u server; systemd-cgls --xattr=no /weir.slice /user.slice")
		t.Fatalf("exit code %s from:\n%s\n--- output\n%s\n--- journal\n%s", code, commands, printed, journal)
	}
	return printed
}

// Write makes a file in the machine.
func (m *Machine) Write(t *testing.T, path, content string) {
	t.Helper()
	m.Run(t, "printf %s "+quote(content)+" > "+quote(path))
}

func (m *Machine) exchange(t *testing.T, script string) (printed, code string) {
	t.Helper()
	defer time.AfterFunc(silenceTimeout, m.kill).Stop()
	// The output goes through a file, so that nothing which is left in the background can write amid a later command's.
	_, err := fmt.Fprintf(m.in, "timeout %.0f sh -ec %s </dev/null >/run/printed 2>&1; code=$?; cat /run/printed; rm /run/printed; echo; echo %s$code\n",
		commandTimeout.Seconds(), quote(script), endMarker)
	for err == nil {
		var line string
		line, err = m.out.ReadString('\n')
		if code, ended := strings.CutPrefix(line, endMarker); ended {
			return strings.TrimSpace(printed), strings.TrimSpace(code)
		}
		printed += line
	}
	console, _ := os.ReadFile(m.console) // It only adds to the message.
	t.Fatalf("the machine has stopped or hangs: %v\n%s\n--- console\n%s", err, printed, console)
	return "", ""
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
