package driver_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func secured(t *testing.T, job *driver.Job, fields string) *driver.Job {
	must(t, json.Unmarshal([]byte("{"+fields+"}"), &job.Task.Security))
	return job
}

func TestExecRunsAsAnotherUser(t *testing.T) {
	testenv.NeedsRoot(t)
	h := newHost(t, exec.Kind.Name)
	h.file("volume/old", "old")
	job := h.job(`id -u; id -G; cat /in /etc/weir/key; touch ~/a /tmp/a /a /tmp/out/a /mnt/a /vol/old new; stat -c %g new`,
		driver.Bind{Host: h.file("in", "in\n"), Path: "/in"}, driver.Bind{Host: h.volume("volume"), Path: "/vol"})
	job.Task.WorkingDir, job.Exports, job.Task.Outputs = "/vol/work", []string{"/mnt/a"}, []structs.OutputFile{{Path: "/tmp/out/a"}}
	job.Task.Mounts = []structs.Mount{{Path: "/etc/weir", Files: []structs.MountedFile{{Name: "key", Mode: 0o400, Data: "key\n"}}}}
	secured(t, job, `"runAsUser": 8737, "runAsGroup": 11, "runAsNonRoot": true, "Groups": [12], "FSGroup": 13`)
	equal(t, "what it printed", h.prints(job), "8737 11 12 13 in key 13")

	r := h.start(secured(t, h.job(`exec sleep 60`), `"runAsUser": 8737`))
	must(t, r.probe(t.Context(), `test "$(id -u) $(id -G)" = "8737 65534"`))
	r.close()
	equal(t, "the next task's root", h.prints(h.job(`stat -c %u / ~`)), "0 0")
}

func TestPrivilegesAreTakenFromTheTaskAlone(t *testing.T) {
	underBoth(t, func(t *testing.T, h *host) {
		const status = `grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | cut -f2`
		before := h.prints(h.job(status))
		want := "0000000000000000 1"
		if os.Geteuid() == 0 {
			want = "0000000000000400 1"
		}
		equal(t, "restricted", h.prints(secured(t, h.job(status),
			`"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}`)), want)
		equal(t, "the next task", h.prints(h.job(status)), before)
	})
}

func TestExecReadOnlyRootLeavesVolumesWritable(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	job := h.job(`for f in /a /tmp/a ~/a /vol/a; do if touch $f 2>/dev/null; then echo $f; fi; done`, driver.Bind{Host: h.volume("volume"), Path: "/vol"})
	equal(t, "writable", h.prints(secured(t, job, `"readOnlyRootFilesystem": true`)), "/vol/a")
}

func TestMoreRightsAreRefusedAndFewerAreNoted(t *testing.T) {
	type verdicts map[string]string
	refused := verdicts{
		`"runAsUser": 0, "runAsNonRoot": true`:    "would run as root",
		`"runAsUser": 4294967296`:                 "not the ID",
		`"seccompProfile": {"type": "Localhost"}`: "cannot honour seccompProfile",
		`"capabilities": {"drop": ["FLY"]}`:       `no capability "FLY"`,
	}
	for _, name := range []string{exec.Kind.Name, rawexec.Kind.Name} {
		h := newHost(t, name)
		refused, noted := maps.Clone(refused), verdicts{`"seccompProfile": {"type": "RuntimeDefault"}`: "default is to have none"}
		if name == rawexec.Kind.Name {
			refused[`"readOnlyRootFilesystem": true`] = "cannot honour readOnlyRootFilesystem"
		}
		if os.Geteuid() == 0 {
			refused[`"runAsNonRoot": true`] = "would run as root"
		} else {
			noted[`"runAsUser": 0`], noted[`"privileged": true`] = "runAsUser is 0", "give it nothing"
		}
		if name == rawexec.Kind.Name || os.Geteuid() != 0 {
			refused[`"runAsUser": 8737`], refused[`"runAsGroup": 8737`] = "runAsUser is 8737", "runAsGroup is 8737"
			noted[fmt.Sprintf(`"runAsUser": %d, "FSGroup": 8737`, os.Geteuid())] = "not in group 8737"
		}
		for fields, want := range refused {
			_, err := h.try(secured(t, h.job("true"), fields))
			mentions(t, err, want)
		}
		for fields, want := range noted {
			h.notes = nil
			h.prints(secured(t, h.job("true"), fields))
			mentions(t, h.notes, want)
		}
	}
}
