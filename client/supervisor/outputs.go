package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

func readOutputs(sandbox driver.Sandbox, files []structs.OutputFile) []structs.OutputValue {
	var values []structs.OutputValue
	total := 0
	for _, file := range files {
		content, err := readOutput(sandbox, file.Path)
		if err == nil {
			err = limits.TaskBytes.Check("the size of the task's outputs", total+len(content))
		}
		if err != nil {
			values = append(values, problem(file, err))
			continue
		}
		total += len(content)
		values = append(values, structs.OutputValue{Name: file.Name, Value: string(content)})
	}
	return values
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
