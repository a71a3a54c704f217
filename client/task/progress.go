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
	// usualProgress is Argo's path.
	usualProgress = "/var/run/argo/progress"
	// privateProgress lies in a folder that every view of the exec driver has.
	privateProgress = "/argo/progress"
	progressEvery   = time.Second
	// progressBytes is how much of the file's end is read.
	progressBytes = 4 << 10
)

// progress is a task's progress file.
type progress struct {
	// path is the file as the task sees it. host is where the node does, unless it must ask the sandbox.
	path, host string

	mu      sync.Mutex
	sandbox driver.Sandbox
	last    string
	poller  *time.Timer // nil once the last look has been taken
}

// placeProgress chooses where the file is. Every task has one, since its program may write it unannounced. But few do,
// and a mount costs more than a short task, so on the host it moves to where none is needed, and the variable says where.
func (t *Task) placeProgress() (*progress, error) {
	switch path := t.progressPath(); {
	case t.driver.SharesHostFiles:
		t.files.loose = t.files.path() + ".progress"
		return &progress{path: t.files.loose, host: t.files.loose}, nil
	case t.driver.PrivateView && path == privateProgress && len(t.spec.Containers) == 0 && t.spec.Security == nil:
		return &progress{path: privateProgress}, nil
	default:
		host, err := t.files.place("progress")
		if err != nil {
			return nil, err
		}
		// That of a resumed task is there already.
		file, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		return &progress{path: path, host: host}, errors.Join(file.Chmod(0o666), file.Close())
	}
}

// progressPath is Argo's, unless the task does not ask for that and it would cost a mount, or a mount point in a volume.
func (t *Task) progressPath() string {
	path := cmp.Or(t.spec.ProgressFile, usualProgress)
	isAskedFor := slices.ContainsFunc(t.containers, func(c *container) bool { return mentions(c.Task, path, driver.ProgressVariable) })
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

func isProgressVariable(entry string) bool {
	return strings.HasPrefix(entry, driver.ProgressVariable+"=")
}

// mentions reports whether a task's command, script or other variables hold any of the words.
func mentions(task *structs.Task, words ...string) bool {
	for _, texts := range [][]string{task.Command, task.Args, task.Env, {task.Script}} {
		for _, text := range texts {
			if !isProgressVariable(text) && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
				return true
			}
		}
	}
	return false
}

// addTo gives a job the file.
func (p *progress) addTo(job *driver.Job) {
	job.Task.Env = driver.WithVariable(job.Task.Env, driver.ProgressVariable, p.path)
	if p.host != "" && p.host != p.path {
		job.Binds = append(job.Binds, driver.Bind{Host: p.host, Path: p.path})
	}
}

// runsIn notes that a container has started.
func (p *progress) runsIn(sandbox driver.Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sandbox = sandbox
}

// followProgress reports what a task writes to its progress file, until finish has taken a last look.
func (t *Task) followProgress() (finish func()) {
	p := t.progress
	look := func() {
		if latest := p.read(); latest != "" && latest != p.last {
			p.last = latest
			t.update(announceDelay, func(report *structs.AllocationReport) { report.Progress = latest })
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.poller = time.AfterFunc(progressEvery, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.poller != nil {
			look()
			p.poller.Reset(progressEvery)
		}
	})
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.poller.Stop()
		p.poller = nil
		look()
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
		_, err := seeker.Seek(-progressBytes, io.SeekEnd) // fails for a shorter file, which is read whole
		cut = err == nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, progressBytes)) // the lines that were read still count
	lines := strings.Split(string(content), "\n")
	if cut {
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
	file, err := os.OpenFile(p.host, driver.OutputFlags, 0)
	if err != nil {
		return nil, err
	}
	return driver.OnlyRegular(file)
}
