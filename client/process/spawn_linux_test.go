package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// printed starts a command without a reaper, and returns what it prints.
func printed(t testing.TB, command Command) (string, error) {
	t.Helper()
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	command.Files = []uintptr{write.Fd(), write.Fd(), write.Fd()}
	prepareSpawn()
	runtime.LockOSThread()
	pid, err := spawn(command)
	runtime.UnlockOSThread()
	write.Close()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(read)
	_, waitErr := syscall.Wait4(pid, nil, 0, nil)
	return strings.Join(strings.Fields(string(text)), " "), errors.Join(err, waitErr)
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Argv: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin", "A=b"}, Dir: "/proc"}
}

func TestSpawnedProcessStartsClean(t *testing.T) {
	own, _ := os.ReadFile("/proc/self/oom_score_adj")
	// The test's own parent may have left files open.
	files, err := exec.Command("ls", "/proc/self/fd").Output()
	if err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		`cat self/oom_score_adj; true`:                    oomScore,
		`echo $A; pwd >&2`:                                "b /proc",
		`exec ls self/fd`:                                 strings.Join(strings.Fields(string(files)), " "),
		`exec grep -E '^Sig(Blk|Ign)' self/status`:        "SigBlk: 0000000000000000 SigIgn: 0000000000000000",
		`set -- $(cat $$/stat); test $1 = $5 && echo own`: "own",
	} {
		if got, err := printed(t, shell(script)); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", script, got, err, want)
		}
	}
	if after, _ := os.ReadFile("/proc/self/oom_score_adj"); string(after) != string(own) {
		t.Errorf("the parent's own score went from %s to %s", own, after)
	}
}

func TestSpawnSaysWhyItFailed(t *testing.T) {
	for want, command := range map[syscall.Errno]Command{
		syscall.ENOENT:  {Path: "/no/such/program"},
		syscall.ENOTDIR: {Path: "/bin/sh", Dir: os.DevNull},
		syscall.EINVAL:  {Path: "/bin/sh", Env: []string{"A=\x00"}},
	} {
		if _, err := printed(t, command); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", command, err, want)
		}
	}
	if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("the child %d is left: %v", pid, err)
	}
}

// Go raises its own limit on open files, and the test runs itself again under a low one to see that.
func TestSpawnRestoresTheFileLimit(t *testing.T) {
	const again = "WEIR_TEST_LOW_LIMIT"
	if os.Getenv(again) == "" {
		command := exec.Command("/bin/sh", "-c", `ulimit -Sn 100 && exec "$0" -test.run=`+t.Name(), os.Args[0])
		command.Env = append(os.Environ(), again+"=1")
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
		return
	}
	got, err := printed(t, shell(`ulimit -Sn`))
	var own syscall.Rlimit
	if err := errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own)); got != "100" || own.Cur <= 100 || err != nil {
		t.Errorf("the child has %s and the parent %d: %v", got, own.Cur, err)
	}
}

func BenchmarkSpawn(b *testing.B) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		b.Fatal(err)
	}
	command := Command{Path: "/bin/true", Argv: []string{"true"}, Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	for name, start := range map[string]func() (int, error){
		"spawn": func() (int, error) { return spawn(command) },
		"ForkExec": func() (int, error) {
			return syscall.ForkExec(command.Path, command.Argv, &syscall.ProcAttr{Files: command.Files})
		},
	} {
		b.Run(name, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			for b.Loop() {
				pid, err := start()
				if err != nil {
					b.Fatal(err)
				}
				_, _ = syscall.Wait4(pid, nil, 0, nil)
			}
		})
	}
	null.Close()
}
