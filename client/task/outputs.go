package task

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// probeBytes is the least that a disk which is not full has room for.
const probeBytes = 32 << 10

// collectOutputs adds the result, the output parameters and the artifacts to the end of a task that has an exit code.
func (t *Task) collectOutputs(end *structs.TaskEnd) {
	if *end.ExitCode != 0 && end.Detail == "" && t.ctx.Err() == nil {
		end.Detail = t.fullDisk()
	}
	var sandbox driver.Sandbox
	if t.main != nil && t.main.ran {
		sandbox = t.main.sandbox
		end.Result, end.ResultUncut, end.ResultHasGap = t.main.result, true, t.main.hasGap
	}
	readParameters(sandbox, t.spec.Outputs, end)
	for i := range t.spec.Artifacts {
		end.Artifacts = append(end.Artifacts, t.saveArtifact(sandbox, &t.spec.Artifacts[i]))
	}
	if t.spec.Log != nil {
		log := driver.FileTarball(structs.MainContainer+".log", func(to io.Writer) error { return logs.Copy(to, t.runner.dir.Log(t.id)) })
		end.Artifacts = append(end.Artifacts, t.save(t.spec.Log, log))
	}
}

// fullDisk names a full disk as the likely cause of a failure, which the task may have had no way to print. It returns ""
// if the disk has room.
func (t *Task) fullDisk() string { return ifDiskFull("running the task", t.probeDisk()) }

// probeDisk tries a write, since the count of free blocks says nothing of quotas, inodes and failures.
func (t *Task) probeDisk() error {
	probe, err := os.CreateTemp(t.runner.dir.Tasks(), "probe-")
	if err != nil {
		return err
	}
	_, err = probe.Write(make([]byte, probeBytes))
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// ifDiskFull returns what a step is told of an error that comes from a full disk, and "" for any other.
func ifDiskFull(doing string, err error) string {
	if !disk.IsFull(err) {
		return ""
	}
	return driver.FileError(doing, err).Error()
}

// readParameters adds the values of the output files to a task's end. The sandbox is nil if the main container never ran.
func readParameters(sandbox driver.Sandbox, files []structs.OutputFile, end *structs.TaskEnd) {
	total := 0
	for _, file := range files {
		content, err := readParameter(sandbox, file.Path)
		// This fails the whole task. If only the output failed, its default would stand in for what the task did write.
		if errors.Is(err, driver.ErrLeftovers) && *end.ExitCode == 0 && end.Error == "" {
			end.Error = fmt.Sprintf("output parameter %s: %s: %v", file.Name, file.Path, err)
		}
		if err == nil {
			err = limits.TaskBytes.Check("the size of the task's outputs", total+len(content))
		}
		if err != nil {
			end.Outputs = append(end.Outputs, unreadable(file, err))
			continue
		}
		total += len(content)
		end.Outputs = append(end.Outputs, structs.OutputValue{Name: file.Name, Value: string(content)})
	}
}

func readParameter(sandbox driver.Sandbox, path string) ([]byte, error) {
	if sandbox == nil {
		return nil, errors.New("the command did not run")
	}
	file, err := sandbox.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Two more bytes show that the limit is exceeded even without the last newline.
	content, err := io.ReadAll(io.LimitReader(file, int64(limits.ParameterBytes.Max)+2))
	if err != nil {
		return nil, err
	}
	content = bytes.TrimSuffix(content, []byte("\n"))
	return content, limits.ParameterBytes.Check("the file", len(content))
}

func unreadable(file structs.OutputFile, err error) structs.OutputValue {
	// The message has the path as the task declared it, and not as the node found it.
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	_, tooLarge := errors.AsType[*limits.ExceededError](err)
	if tooLarge {
		err = fmt.Errorf("%w; pass the data as an artifact instead", err)
	}
	return structs.OutputValue{Name: file.Name, Problem: fmt.Sprintf("%s: %v", file.Path, err), TooLarge: tooLarge}
}

// saveArtifact stores what the task left at an output's path. The sandbox is nil if the main container never ran.
func (t *Task) saveArtifact(sandbox driver.Sandbox, output *structs.ArtifactOutput) structs.SavedArtifact {
	missing := structs.SavedArtifact{Artifact: output.Artifact, Missing: true}
	if sandbox == nil {
		return missing
	}
	tarball, err := sandbox.Export(output.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	} else if err != nil {
		return t.unsaved(output, err)
	}
	return t.save(output, tarball)
}

func (t *Task) save(output *structs.ArtifactOutput, tarball io.ReadCloser) structs.SavedArtifact {
	defer tarball.Close()
	stored, err := t.runner.store.Save(t.withRoute(t.saveCtx), output, tarball)
	if err != nil {
		return t.unsaved(output, err)
	}
	return structs.SavedArtifact{Artifact: stored}
}

func (t *Task) unsaved(output *structs.ArtifactOutput, err error) structs.SavedArtifact {
	if t.saveCtx.Err() != nil {
		err = errors.New("the task was stopped, and its time to save artifacts ran out")
	}
	return structs.SavedArtifact{Artifact: output.Artifact, Problem: t.sanitize(err.Error())}
}

// outputCredentials lists the secrets that it takes to save the task's artifacts and its log.
func (t *Task) outputCredentials() (secrets []string) {
	for _, output := range t.spec.Artifacts {
		secrets = slices.AppendSeq(secrets, maps.Values(output.Credentials))
	}
	if t.spec.Log != nil {
		secrets = slices.AppendSeq(secrets, maps.Values(t.spec.Log.Credentials))
	}
	return secrets
}
