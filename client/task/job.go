package task

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// This file turns one of a task's containers into the driver.Job that a driver runs.

// newJob returns what the driver needs for one try of a container.
func (t *Task) newJob(c *container) (*driver.Job, error) {
	binds, err := t.files.volumeBinds(t.mountsOf(c), t.driver.Engine)
	if err != nil {
		return nil, err
	}
	spec := *c.Task
	spec.Name = cmp.Or(spec.Name, t.spec.Name)
	spec.Grace, spec.HostNetwork = t.spec.Grace, t.hostNetwork()
	job := &driver.Job{
		ID:         t.id,
		Workflow:   t.workflow,
		Task:       &spec,
		Daemon:     t.spec.Daemon && c.Role != structs.ContainerInit,
		Path:       driver.Getenv(t.settings.Env, "PATH"),
		Hidden:     t.hidden(),
		Marker:     c.marker,
		Container:  c.Name,
		Shared:     len(t.containers) > 1,
		Network:    t.network,
		Binds:      binds,
		ReportWait: func(message string) { t.reportWait(c, c.about(message)) },
		Note:       func(note string) { t.addNote(c.about(note)) },
	}
	inputs := t.files.inputsIn(c.Task.VolumeMounts, binds)
	// Input artifacts go to the main container, and to any that mirrors its mounts and has nothing else at that path.
	for _, input := range t.files.inputs {
		if c == t.main || (c.Mirrors && !slices.ContainsFunc(job.Binds, func(own driver.Bind) bool { return own.Path == input.Path })) {
			job.Binds, inputs = append(job.Binds, input), append(inputs, input)
		}
	}
	// The inputs pass from one init container to the next, and end with main. A container that runs beside main must not take them.
	if c == t.main || c.Role == structs.ContainerInit {
		job.Inputs = inputs
	}
	if c == t.main {
		spec.Outputs = t.spec.Outputs
		for _, output := range t.spec.Artifacts {
			job.Exports = append(job.Exports, output.Path)
		}
	}
	t.progress.addTo(job)
	// This order puts each bind before those that lie inside it.
	slices.SortStableFunc(job.Binds, func(a, b driver.Bind) int { return cmp.Compare(a.Path, b.Path) })
	if err := t.checkVariables(spec.Env); err != nil {
		return nil, err
	}
	return job, t.offloadArguments(job)
}

// offloadArguments replaces each argument that is too long for Linux by "@" and the path of a file that holds it, as Argo does.
func (t *Task) offloadArguments(job *driver.Job) error {
	spec := job.Task
	if !spec.HasLongArgument() {
		return nil
	}
	words := slices.Concat(spec.Command, spec.Args)
	arguments := words[min(len(spec.Command), 1):] // The program itself is not an argument.
	for i, argument := range arguments {
		if !structs.IsLongArgument(argument) {
			continue
		}
		path, err := t.addArgumentFile(job, fmt.Sprintf("argo_arg_%d.txt", i), argument)
		if err != nil {
			return driver.FileError("preparing the task's files", err)
		}
		arguments[i] = "@" + path
		job.Note("an argument of 128 KiB or more is passed as @ and the path of a file that holds it")
	}
	spec.Command, spec.Args = words[:len(spec.Command)], words[len(spec.Command):]
	return nil
}

// addArgumentFile gives the job a file with this content, and returns the path at which the job sees it.
func (t *Task) addArgumentFile(job *driver.Job, name, content string) (string, error) {
	if t.driver.SharesHostFiles {
		// The task's /tmp is the host's, which all tasks share.
		path, err := t.files.place(job.Marker + "-" + name)
		if err != nil {
			return "", err
		}
		return path, os.WriteFile(path, []byte(content), 0o600)
	}
	path := "/tmp/" + name
	// A volume at /tmp may be read-only, and the mount point would stay behind in it.
	if slices.ContainsFunc(job.Binds, func(bind driver.Bind) bool { return driver.Within(path, bind.Path) }) ||
		slices.ContainsFunc(job.Task.Mounts, func(mount structs.Mount) bool { return driver.Within(path, mount.Path) }) {
		path = "/argo/" + name
	}
	job.Task.Mounts = append(slices.Clip(job.Task.Mounts), structs.Mount{Path: path, Files: []structs.MountedFile{{Mode: 0o644, Data: content}}})
	return path, nil
}

// checkVariables refuses a variable that is too long for Linux, whose own error would not say which. Engines run on Linux.
func (t *Task) checkVariables(env []string) error {
	if runtime.GOOS != "linux" && !t.driver.UsesEngine() {
		return nil
	}
	for _, entry := range env {
		if structs.IsLongArgument(entry) {
			name, _, _ := strings.Cut(entry, "=")
			return &driver.CommandError{Reason: fmt.Sprintf("the variable %.100s has %d bytes with its name, and Linux takes at most %d: pass it as an artifact or a mounted file",
				name, len(entry), structs.LongArgumentBytes-1)}
		}
	}
	return nil
}
