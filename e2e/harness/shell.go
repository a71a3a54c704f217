package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Shell runs weir commands in a folder of its own, and checks at the test's end that they left nothing behind.
type Shell struct {
	t testing.TB
	// Dir is the working folder. "$DIR" in a file written by File stands for it.
	Dir  string
	temp string
	env  []string
}

// NewShell returns a shell whose WEIR_ADDR is a closed port, so that its commands reach no agent by accident.
func NewShell(t testing.TB) *Shell {
	touchSources()
	base := t.TempDir()
	// A Unix socket's path must be short, so TMPDIR cannot be under a folder that has the test's long name.
	temp, err := os.MkdirTemp("", "weir-")
	Must(t, err)
	s := &Shell{t: t, Dir: base, temp: temp}
	// DOCKER_HOST keeps every test away from the machine's own container engine, and HTTPS_PROXY away from public registries.
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + base, "TMPDIR=" + temp, "WEIR_ADDR=" + ClosedAddress(t), "DOCKER_HOST=unix://" + os.DevNull,
		"HTTPS_PROXY=http://" + ClosedAddress(t)}
	t.Cleanup(func() {
		defer os.RemoveAll(temp)
		Until(t, "no process is left", func() bool { return len(ProcessesUsing(base))+len(ProcessesUsing(temp)) == 0 })
		if left, _ := os.ReadDir(temp); len(left) > 0 && !t.Failed() {
			t.Errorf("temporary files are left: %v", left)
		}
	})
	return s
}

// With returns a shell in the same folder with more variables, each NAME=VALUE.
func (s *Shell) With(variables ...string) *Shell {
	other := *s
	other.env = slices.Concat(s.env, variables)
	return &other
}

// File writes a file below Dir and returns its name.
func (s *Shell) File(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	Must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(s.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", s.Dir)), 0o644))
	return name
}

// Lines returns the whole lines that tasks have written to a file in Dir, which need not exist yet.
func (s *Shell) Lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(s.Dir, name))
	lines := strings.Split(string(data), "\n")
	return lines[:len(lines)-1]
}

// AwaitLines waits until a file in Dir has at least n lines.
func (s *Shell) AwaitLines(name string, n int) []string {
	s.t.Helper()
	Until(s.t, name+" has "+strconv.Itoa(n)+" lines", func() bool { return len(s.Lines(name)) >= n })
	return s.Lines(name)
}

// Run runs a command to its end, and fails the test unless it exits with the code.
func (s *Shell) Run(code int, args ...string) Result {
	s.t.Helper()
	return s.Start(args...).Wait(code)
}

// ProcessesUsing returns the processes that have dir in their command line, environment
// or working folder. On a system without /proc it returns none.
func ProcessesUsing(dir string) (pids []int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		cwd, _ := os.Readlink(process + "/cwd")
		command, _ := os.ReadFile(process + "/cmdline")
		env, _ := os.ReadFile(process + "/environ")
		text := bytes.ReplaceAll(slices.Concat(command, env, []byte(cwd+"/")), []byte{0}, []byte("/"))
		if pid, err := strconv.Atoi(filepath.Base(process)); err == nil && bytes.Contains(text, []byte(dir+"/")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
