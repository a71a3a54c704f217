package eval

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// bodyVariable gives the variables that describe the step that runs a template, such as its inputs and its retries.
func (s *scope) bodyVariable(name string) (string, error) {
	body := s.body
	switch name {
	case "inputs.parameters":
		return s.parametersJSON(body.Inputs), nil
	case "node.name":
		if body.Kind != structs.KindRetry {
			return s.Header.StepName(body), nil
		}
	case "pod.name":
		if body.Kind == structs.KindPod {
			return s.podName(body), nil
		}
	case "steps.name", "tasks.name":
		if body.Boundary != 0 && name == callRoot(s.step(body.Boundary))+".name" {
			return s.Call(body).Name, nil
		}
	}
	if key, ok := strings.CutPrefix(name, "inputs.parameters."); ok {
		return s.parameter(structs.FindParameter(body.Inputs, key))
	}
	if key, ok := strings.CutPrefix(name, "inputs.artifacts."); ok {
		return s.artifactVariable(s.Template(body).Inputs.Artifacts, key, body.InputArtifacts)
	}
	if key, ok := strings.CutPrefix(name, "outputs.artifacts."); ok {
		return s.artifactVariable(s.Template(body).Outputs.Artifacts, key, body.OutputArtifacts)
	}
	if key, ok := strings.CutPrefix(name, "outputs.parameters."); ok {
		outputs := s.Template(body).Outputs.Parameters
		i := slices.IndexFunc(outputs, func(p spec.Parameter) bool { return p.Name+".path" == key && p.ValueFrom != nil })
		if i >= 0 {
			return s.deferred(outputs[i].ValueFrom.Path)
		}
	}
	return s.retryVariables().Lookup(name)
}

func (s *scope) bodyKeys(prefix string) []string {
	switch prefix {
	case "inputs":
		return s.withArtifacts("parameters")
	case "inputs.artifacts":
		return s.artifactNames(s.body.InputArtifacts)
	case "inputs.parameters":
		return parameterNames(s.body.Inputs)
	case "lastRetry":
		if s.retryVariables() != nil {
			return []string{"duration", "exitCode", "message", "status"}
		}
	}
	return nil
}

// retryVariables describe the attempt before this one, or the one that a retry expression is about. They are nil outside a retry.
func (s *scope) retryVariables() lang.Vars {
	last := s.ended
	var retries int
	switch {
	case last != nil:
		retries = last.Position
	case s.body.Role != structs.RoleChild || s.step(s.body.Parent).Kind != structs.KindRetry:
		return nil
	case s.body.Previous != 0:
		last = s.step(s.body.Previous)
		retries = s.body.Position
	default:
		last = &structs.Step{Execution: structs.Execution{ExitCode: "0"}}
	}
	return lang.Vars{
		"retries":            strconv.Itoa(retries),
		"lastRetry.exitCode": cmp.Or(last.ExitCode, "-1"),
		"lastRetry.status":   string(last.Phase),
		"lastRetry.duration": strconv.Itoa(int(last.FinishedAt.Sub(last.StartedAt).Seconds())),
		"lastRetry.message":  last.Message,
	}
}
