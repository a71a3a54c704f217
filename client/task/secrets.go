package task

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/client/driver/docker"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// secrets lists all the values of Secrets that the node was sent for a task.
func (t *Task) secrets() []string {
	secrets := slices.Clone(t.spec.Secrets)
	for _, input := range t.spec.Inputs {
		secrets = slices.AppendSeq(secrets, maps.Values(input.Credentials))
	}
	for _, output := range t.spec.Artifacts {
		secrets = slices.AppendSeq(secrets, maps.Values(output.Credentials))
	}
	if t.spec.Log != nil {
		secrets = slices.AppendSeq(secrets, maps.Values(t.spec.Log.Credentials))
	}
	for _, c := range t.containers {
		if c.Task.Pull != nil {
			secrets = append(secrets, docker.Passwords(c.Task.Pull.Configs)...)
		}
	}
	return secrets
}

// remark masks a text and then bounds it, in that order so that no cut can spare a part of a secret.
func (t *Task) remark(text string) string { return limits.Shorten(t.mask.Text(text), remarkBytes) }

// maskEnd masks what the node says of a task's end. What the task gave stays exact.
func (t *Task) maskEnd(end *structs.TaskEnd) {
	end.Detail, end.Error = t.mask.Text(end.Detail), t.mask.Text(end.Error)
	for i := range end.Outputs {
		end.Outputs[i].Problem = t.mask.Text(end.Outputs[i].Problem)
	}
}

// warn logs a trouble of the node's with a task.
func (t *Task) warn(message string, err error) {
	t.runner.logger.Warn(message, "allocation", t.id, "error", t.mask.Text(err.Error()))
}
