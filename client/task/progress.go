package task

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

const (
	// argoProgress is the path that Argo uses.
	argoProgress = "/var/run/argo/progress"
	// privateProgress needs no mount under a driver with a private view.
	privateProgress = "/argo/progress"
	progressEvery   = time.Second
	// progressBytes is how much of the file's end is read.
	progressBytes = 4 << 10
)

// progress follows the file to which a task may write lines such as "3/10".
type progress struct {
	// path is where the task sees the file. host is where the node sees it, or "" if the node must ask the sandbox.
	path, host string

	mu      sync.Mutex
	sandbox driver.Sandbox
	last    string
	poller  *time.Timer // nil once the last read is done
}

// placeProgress chooses where the file is. Every task has one, since any program may write it. But few do, and a mount
// costs more than a short task. So the file goes where it needs no mount if it can, and a variable tells the task where.
func (t *Task) placeProgress() (*progress, error) {
	if t.driver.SharesHostFiles {
		t.files.progress = t.files.path() + ".progress"
		return &progress{path: t.files.progress, host: t.files.progress}, nil
	}
	path := t.progressPath()
	// The sandbox's own file will do for a single container whose root is sure to be writable.
	if t.driver.PrivateView && path == privateProgress && len(t.spec.Containers) == 0 && t.spec.Security == nil {
		return &progress{path: path}, nil
	}
	host, err := t.files.place("progress")
	if err != nil {
		return nil, err
	}
	// A resumed task's file exists already, and keeps its content.
	file, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &progress{path: path, host: host}, errors.Join(file.Chmod(0o666), file.Close())
}

// progressPath returns Argo's path. For a task that never mentions that, it returns privateProgress
// if Argo's would cost a mount, or would leave a mount point in a volume.
func (t *Task) progressPath() string {
	path := cmp.Or(t.spec.ProgressFile, argoProgress)
	isAskedFor := slices.ContainsFunc(t.containers, func(c *container) bool { return mentionsProgress(c.Task, path) })
	isCovered := slices.ContainsFunc(t.containers, func(c *container) bool {
		// In most images /var/run is a link to /run.
		return slices.ContainsFunc(c.Task.VolumeMounts, func(mount structs.VolumeMount) bool {
			at := filepath.Clean(mount.Path)
			return driver.Within(path, at) || driver.Within(path, "/var"+at)
		})
	})
	if !isAskedFor && (isCovered || t.driver.PrivateView) {
		return privateProgress
	}
	return path
}

// mentionsProgress reports whether a task's command, script or other variables name the progress file or its variable.
func mentionsProgress(task *structs.Task, path string) bool {
	return slices.ContainsFunc(slices.Concat(task.Command, task.Args, task.Env, []string{task.Script}), func(text string) bool {
		return !strings.HasPrefix(text, driver.ProgressVariable+"=") && (strings.Contains(text, path) || strings.Contains(text, driver.ProgressVariable))
	})
}

// addTo gives a job the file.
func (p *progress) addTo(job *driver.Job) {
	job.Task.Env = driver.WithVariable(job.Task.Env, driver.ProgressVariable, p.path)
	if p.host != "" && p.host != p.path {
		job.Binds = append(job.Binds, driver.Bind{Host: p.host, Path: p.path})
	}
}

// setSandbox is called when a container has started. Until then there is nothing to read.
func (p *progress) setSandbox(sandbox driver.Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sandbox = sandbox
}

// followProgress reports what the task writes to its progress file. stop reads it one last time.
func (t *Task) followProgress() (stop func()) {
	p := t.progress
	poll := func() {
		if latest := p.read(); latest != "" && latest != p.last {
			p.last = latest
			t.update(startDelay, func(report *structs.AllocationReport) { report.Progress = latest })
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.poller = time.AfterFunc(progressEvery, t.guarded(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.poller != nil {
			poll()
			p.poller.Reset(progressEvery)
		}
	}))
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.poller.Stop()
		p.poller = nil
		poll()
	}
}

// read returns the last valid line, if there is one. The caller holds mu.
func (p *progress) read() string {
	if p.sandbox == nil {
		return ""
	}
	file, err := p.open()
	if err != nil {
		return ""
	}
	defer file.Close()
	cut := false
	if seeker, ok := file.(io.Seeker); ok {
		_, err := seeker.Seek(-progressBytes, io.SeekEnd) // It fails for a shorter file, which is read whole.
		cut = err == nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, progressBytes)) // The lines that were read still count.
	lines := strings.Split(string(content), "\n")
	if cut { // The first line may be only the end of one.
		lines = lines[1:]
	}
	for _, line := range slices.Backward(lines) {
		if done, total, ok := structs.ParseProgress(strings.TrimSpace(line)); ok {
			return structs.Progress{Done: done, Total: total}.String()
		}
	}
	return ""
}

func (p *progress) open() (io.ReadCloser, error) {
	if p.host == "" {
		return p.sandbox.Open(p.path)
	}
	return driver.OnlyRegular(os.OpenFile(p.host, driver.OutputFlags, 0))
}
