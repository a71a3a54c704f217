package driver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

// needsCgroups finds out without the driver's help whether limits can be applied here, so that a driver which applies none fails.
func needsCgroups(t *testing.T) {
	// The places of a memory limit under cgroups v1 and v2.
	for parent, limit := range map[string]string{"/sys/fs/cgroup/memory": "memory.limit_in_bytes", "/sys/fs/cgroup": "memory.max"} {
		if dir, err := os.MkdirTemp(parent, "weir-probe-"); err == nil {
			_, err = os.Stat(filepath.Join(dir, limit))
			must(t, os.Remove(dir))
			if err == nil {
				return
			}
		}
	}
	testenv.Lacks(t, "permission to make cgroups", errors.ErrUnsupported)
}

// limited starts a script under limits, all of which must be applied.
func limited(t *testing.T, h *host, script string, limits structs.Resources) *running {
	needsCgroups(t)
	job := h.job(script)
	job.Task.Limits = limits
	r := h.start(job)
	if len(h.notes) > 0 {
		t.Fatal(h.notes)
	}
	return r
}

func TestExecSaysWhenItCannotApplyALimit(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	job := h.job(`grep -c weir-task- /proc/self/cgroup || :`)
	job.Task.Limits = structs.Resources{"memory": 1 << 30}
	applied := h.prints(job) != "0"
	equal(t, "it says that the limit is not applied", strings.Contains(fmt.Sprint(h.notes), "not applied"), !applied)
}

func TestExecExplainsAnOOMKill(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	for script, want := range map[string]string{`exec dd if=/dev/zero of=/dev/null bs=64M count=1`: "OOMKilled", `kill -9 $$`: ""} {
		r := limited(t, h, script, structs.Resources{"memory": 16 << 20})
		equal(t, "the exit code", r.Wait(), 137)
		equal(t, "the detail", r.Process.(driver.Explainer).Explain().Detail, want)
	}
}

func TestExecThrottlesInACgroupThatGoesWithTheTask(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	r := limited(t, h, `grep -o 'weir-task-.*' /proc/$$/cgroup; while :; do :; done`, structs.Resources{"cpu": 50})
	eventually(t, "it prints", func() bool { return read(t, r.log) != "" })
	name := read(t, r.log)
	must(t, r.probe(t.Context(), "grep "+name+" /proc/self/cgroup"))
	var dir string
	must(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			dir = path
		}
		return nil
	}))
	eventually(t, "it is throttled", func() bool { return !strings.Contains(read(t, dir+"/cpu.stat"), "nr_throttled 0") })
	r.close()
	_, err := os.Stat(dir)
	equal(t, "the cgroup is gone", os.IsNotExist(err), true)
	equal(t, "a task without limits", h.prints(h.job(fmt.Sprintf(`grep -c weir-task-%d- /proc/self/cgroup || :`, os.Getpid()))), "0")
}

func TestRawExecSaysThatItAppliesNoLimits(t *testing.T) {
	h := newHost(t, rawexec.Kind.Name)
	job := h.job("true")
	job.Task.Limits = structs.Resources{"memory": 1 << 30}
	h.prints(job)
	mentions(t, h.notes, "not applied under raw_exec")
}
