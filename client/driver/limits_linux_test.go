package driver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// limited skips the test where limits are not applied, once the driver has said so.
func limited(t *testing.T, h *host, script string, limits structs.Resources) *running {
	job := h.job(script)
	job.Task.Limits = limits
	r := h.start(job)
	if len(h.notes) > 0 {
		mentions(t, h.notes, "not applied")
		t.Skip(h.notes)
	}
	return r
}

func TestExecExplainsAnOOMKill(t *testing.T) {
	h := newHost(t, driver.Exec)
	for script, want := range map[string]string{`exec dd if=/dev/zero of=/dev/null bs=64M count=1`: "OOMKilled", `kill -9 $$`: ""} {
		r := limited(t, h, script, structs.Resources{"memory": 16 << 20})
		equal(t, "the exit code", r.Wait(), 137)
		equal(t, "the detail", r.Process.(driver.Explainer).Detail(), want)
	}
}

func TestExecThrottlesInACgroupThatGoesWithTheTask(t *testing.T) {
	h := newHost(t, driver.Exec)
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
	h := newHost(t, driver.RawExec)
	job := h.job("true")
	job.Task.Limits = structs.Resources{"memory": 1 << 30}
	h.prints(job)
	mentions(t, h.notes, "not applied under raw_exec")
}
