package driver_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/structs"
)

const progressFile = "/var/run/argo/progress"

func TestBindsNestAndHoldMountsOutputsAndTheWorkingDir(t *testing.T) {
	underBoth(t, func(t *testing.T, h *host) {
		must(t, os.WriteFile(h.visible+"/beside", []byte("beside\n"), 0o644))
		volume, at := h.volume("volume"), h.visible+"/new/vol"
		h.file("volume/old", "old")
		job := h.job(`cat $V/beside $V/in ../a/inner ../secret/key; echo out >out`,
			driver.Bind{Host: volume, Path: at},
			driver.Bind{Host: h.file("inner", "inner\n"), Path: at + "/a/inner"},
			driver.Bind{Host: h.file("in", "in\n"), Path: h.visible + "/in"})
		job.Task.WorkingDir, job.Exports = at+"/work", []string{at + "/work", at + "/old"}
		job.Task.Mounts = []structs.Mount{{Path: at + "/secret", Files: []structs.MountedFile{{Name: "key", Mode: 0o400, Data: "key"}}}}
		job.Task.Outputs = []structs.OutputFile{{Path: "out"}}
		r := h.succeed(job)
		equal(t, "what it read", read(t, r.log), "beside\nin\ninner\nkey")
		r.exports(t, at+"/work", "work/ work/out=out")
		r.exports(t, at+"/old", "old=old")
		output, err := r.sandbox.Open("out")
		must(t, err)
		content, err := io.ReadAll(output)
		must(t, errors.Join(err, output.Close()))
		equal(t, "the output", string(content), "out\n")
		r.close()
		equal(t, "the volume's file", read(t, volume+"/work/out"), "out")
		left, err := os.ReadDir(h.visible)
		must(t, err)
		equal(t, "entries left on the host", len(left), 1)
	})
}

func TestExecBindsAnywhere(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	for _, path := range []string{"/tmp/x", "/weir-src", "/mnt/weir/vol", "/var/run/weir/x", h.data + "/x"} {
		equal(t, path, h.prints(h.job("cat "+path, driver.Bind{Host: h.file("file", "file"), Path: path})), "file")
		h.prints(h.job("echo "+path+" >"+path+"/f", driver.Bind{Host: h.volume("volume"), Path: path}))
		equal(t, path, read(t, h.data+"/volume/f"), path)
	}
	equal(t, "a program", h.prints(h.job("weir-tool", driver.Bind{Host: h.file("tool", "#!/bin/sh\necho tool | cat"), Path: "/bin/weir-tool"})), "tool")
	equal(t, "a volume over a link", h.prints(h.job("cat /var/run/x",
		driver.Bind{Host: h.volume("var"), Path: "/var"}, driver.Bind{Host: h.data + "/file", Path: "/var/run/x"})), "file")
	equal(t, "read-only", h.prints(h.job(`for f in /ro/a /host/a /ro/rw/a; do if touch $f 2>/dev/null; then echo $f; fi; done`,
		driver.Bind{Host: h.volume("ro"), Path: "/ro", ReadOnly: true}, driver.Bind{Host: h.volume("rw"), Path: "/ro/rw"},
		driver.Bind{Host: h.visible, Path: "/host", ReadOnly: true})), "/ro/rw/a")
	_, err := h.try(h.job("true", driver.Bind{Host: h.data + "/file", Path: "/usr"}))
	mentions(t, err, "cannot mount /usr: it is to be a file")
}

func withProgress(h *host, name, script string) *driver.Job {
	job := h.job(script, driver.Bind{Host: h.file(name, ""), Path: progressFile})
	job.Task.ProgressFile, job.Task.Env = progressFile, []string{"ARGO_PROGRESS_FILE=" + progressFile}
	return job
}

func TestExecTasksWriteTheirOwnProgressFilesAtOnce(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	h.succeed(withProgress(h, "first", `echo 1/2 >>$ARGO_PROGRESS_FILE`))
	h.succeed(withProgress(h, "second", `echo 3/4 >>$ARGO_PROGRESS_FILE`))
	equal(t, "the files", read(t, h.data+"/first")+" "+read(t, h.data+"/second"), "1/2 3/4")
}

func TestExecReusesOnlyCleanRootsForTheProgressFile(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	const survey = `ls -A /var/run/argo /var/run/`
	fresh := h.prints(withProgress(h, "p", survey))
	roots, err := filepath.Glob(h.data + "/tasks/*" + driver.RealPath(progressFile))
	must(t, err)
	equal(t, "roots kept", len(roots), 1)
	for _, script := range []string{`touch /var/run/argo/x`, `touch /var/run/weir-x`} {
		h.prints(withProgress(h, "p", script))
		equal(t, "after "+script, h.prints(withProgress(h, "p", survey)), fresh)
	}
}

func TestExportKeepsLinksAndSkipsFIFOs(t *testing.T) {
	underBoth(t, func(t *testing.T, h *host) {
		job := h.job(`cd $V; mkdir out out/empty; echo a >out/a; ln -s /etc out/etc; mkfifo out/fifo; ln -s out/a link`)
		job.Exports = []string{h.visible + "/out", h.visible + "/link", h.visible + "/none"}
		r := h.succeed(job)
		r.exports(t, h.visible+"/out", "out/ out/a=a out/empty/ out/etc>/etc")
		r.exports(t, h.visible+"/link", "link=a")
		for _, path := range []string{"/none", "/link/below"} {
			_, err := r.export(h.visible + path)
			equal(t, path+" is missing", errors.Is(err, fs.ErrNotExist), true)
		}
		_, err := r.export(h.visible + "/out/fifo")
		mentions(t, err, "neither a regular file nor a folder")
	})
}

func TestExecExportsStayInTheView(t *testing.T) {
	h := newHost(t, exec.Kind.Name)
	job := h.job(`mkdir /tmp/a /mnt/weir-x; echo d >/mnt/weir-x/d; echo b >/tmp/a/b; echo c >$V/c; ln -s ` + h.file("hidden", "hidden") + ` /tmp/link`)
	job.Exports = []string{"/tmp/a/b", "/mnt/weir-x/d", h.visible, "/tmp/link"}
	r := h.succeed(job)
	r.exports(t, "/tmp/a/b", "b=b")
	r.exports(t, "/mnt/weir-x/d", "d=d")
	r.exports(t, h.visible, "visible/ visible/c=c")
	_, err := r.export("/tmp/link")
	equal(t, "a link to a hidden file is missing", errors.Is(err, fs.ErrNotExist), true)
}

func TestRawExecSparesAndDoesNotExportTheHostsFiles(t *testing.T) {
	h := newHost(t, rawexec.Kind.Name)
	mine := h.visible + "/mine"
	must(t, os.WriteFile(mine, []byte("mine"), 0o644))
	_, err := h.try(h.job("true", driver.Bind{Host: h.file("in", "in"), Path: mine}))
	mentions(t, err, "the host has a file there")
	_, err = h.try(h.job("true", driver.Bind{Host: h.volume("volume"), Path: h.visible}))
	mentions(t, err, "the host has a folder there")
	job := h.job("true")
	job.Exports = []string{mine}
	_, err = h.succeed(job).export(mine)
	equal(t, "an older file is missing", errors.Is(err, fs.ErrNotExist), true)
	equal(t, "the host's file", h.prints(h.job("cat $V/mine", driver.Bind{Host: h.visible, Path: h.visible + "-too"})), "mine")
}

func TestRawExecContainersShareTheirAllocationsTurn(t *testing.T) {
	h := newHost(t, rawexec.Kind.Name)
	shared := driver.Bind{Host: h.volume("volume"), Path: h.visible + "/vol"}
	first := h.job(`echo a >$V/vol/a`, shared)
	first.Shared = true
	container := func(script string, binds ...driver.Bind) *driver.Job {
		job := h.job(script, binds...)
		job.ID, job.Container, job.Shared = first.ID, "member", true
		return job
	}
	main := h.succeed(first)

	// This one wants the first's path and the next one's, and must not hold up the next.
	later := driver.Bind{Host: h.volume("later"), Path: h.visible + "/later"}
	other := h.job("true", later, driver.Bind{Host: h.volume("other"), Path: shared.Path + "/below"})
	waiting := make(chan string, 1)
	other.ReportWait = func(message string) { waiting <- message }
	prepared := make(chan error, 1)
	go func() {
		sandbox, err := h.Prepare(t.Context(), other)
		if err == nil {
			err = sandbox.Close()
		}
		prepared <- err
	}()
	mentions(t, <-waiting, "waiting for its turn")
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := h.job("true", shared)
	cancelled.ReportWait = func(string) { cancel() }
	_, err := h.Prepare(ctx, cancelled)
	equal(t, "one that gives up waiting", errors.Is(err, context.Canceled), true)

	second := h.succeed(container(`cat $V/vol/a`, shared, later))
	main.close()
	equal(t, "a retry, once the first has gone", h.prints(container(`cat $V/vol/a`, shared)), "a")
	_, err = h.try(container("true", driver.Bind{Host: later.Host, Path: shared.Path}))
	mentions(t, err, "another container has something else there")
	equal(t, "others that got their turn early", len(prepared), 0)
	second.close()
	must(t, <-prepared)
	left, err := os.ReadDir(h.visible)
	must(t, err)
	equal(t, "entries left on the host", len(left), 0)
}

func BenchmarkExec(b *testing.B) {
	for name, change := range map[string]func(*host, *driver.Job){
		"plain": func(*host, *driver.Job) {},
		"progress": func(h *host, job *driver.Job) {
			job.Task.ProgressFile, job.Binds = progressFile, []driver.Bind{{Host: h.file("progress", ""), Path: progressFile}}
		},
		"limits": func(_ *host, job *driver.Job) { job.Task.Limits = structs.Resources{"cpu": 1000, "memory": 64 << 20} },
	} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b, exec.Kind.Name)
			job := h.job("")
			change(h, job)
			for b.Loop() {
				h.succeed(job).close()
			}
		})
	}
}
