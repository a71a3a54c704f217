package task

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// readOutputs adds the values of the output files to a task's end.
func readOutputs(sandbox driver.Sandbox, files []structs.OutputFile, end *structs.TaskEnd) {
	total := 0
	for _, file := range files {
		content, err := readOutput(sandbox, file.Path)
		// As a mere problem of the output, a default would stand in for what the task did write.
		if errors.Is(err, driver.ErrLeftovers) && *end.ExitCode == 0 && end.Error == "" {
			end.Error = fmt.Sprintf("output parameter %s: %s: %v", file.Name, file.Path, err)
		}
		if err == nil {
			err = limits.TaskBytes.Check("the size of the task's outputs", total+len(content))
		}
		if err != nil {
			end.Outputs = append(end.Outputs, problem(file, err))
			continue
		}
		total += len(content)
		end.Outputs = append(end.Outputs, structs.OutputValue{Name: file.Name, Value: string(content)})
	}
}

func readOutput(sandbox driver.Sandbox, path string) ([]byte, error) {
	file, err := sandbox.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Enough to see that the limit is exceeded even without the last newline.
	content, err := io.ReadAll(io.LimitReader(file, int64(limits.ParameterBytes.Max)+2))
	if err != nil {
		return nil, err
	}
	content = bytes.TrimSuffix(content, []byte("\n"))
	return content, limits.ParameterBytes.Check("the file", len(content))
}

// noOutputs are the outputs of a task whose main container never ran.
func noOutputs(files []structs.OutputFile) []structs.OutputValue {
	var values []structs.OutputValue
	for _, file := range files {
		values = append(values, problem(file, errors.New("the command did not run")))
	}
	return values
}

func problem(file structs.OutputFile, err error) structs.OutputValue {
	// The path is given as the task declared it, not as the node found it.
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	_, tooLarge := errors.AsType[*limits.ExceededError](err)
	if tooLarge {
		err = fmt.Errorf("%w; pass the data as an artifact instead", err)
	}
	return structs.OutputValue{Name: file.Name, Problem: fmt.Sprintf("%s: %v", file.Path, err), TooLarge: tooLarge}
}

// explainFailure names a full disk as the likely cause of a task's failure, which the task may have had no way to print.
// It tries a write, since free blocks say nothing of quotas and inodes.
func (t *Task) explainFailure(end *structs.TaskEnd) {
	probe, err := os.CreateTemp(t.runner.dir.Tasks(), "probe-")
	if err == nil {
		_, err = probe.Write(make([]byte, 32<<10))
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if disk.IsFull(err) {
		end.Detail = driver.FileError("running the task", err).Error()
	}
}
