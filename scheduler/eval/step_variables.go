package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// This file has the variables about steps: first steps.NAME.* and tasks.NAME.*, and then those about the step whose template holds the text.

// callRoot returns "steps" or "tasks", whichever the variables of a step's calls begin with. It is "" for a step without calls.
func callRoot(s *structs.Step) string {
	switch s.Kind {
	case structs.KindSteps:
		return "steps"
	case structs.KindDAG:
		return "tasks"
	default:
		return ""
	}
}

// sibling finds a named call of the body and its step, which may not exist yet.
func (s *scope) sibling(root, name string) (*program.Call, *structs.Step) {
	if s.hidesCalls || root != callRoot(s.body) {
		return nil, nil
	}
	call := s.Template(s.body).Call(name)
	if call == nil {
		return nil, nil
	}
	if s.owner != nil && s.Call(s.owner) == call {
		return call, s.owner
	}
	if step := s.stepOfCall(s.body, call); step != nil && step.Listed() {
		return call, step
	}
	return call, nil
}

// callVariable gives steps.NAME.FIELD or tasks.NAME.FIELD.
func (s *scope) callVariable(root, rest string) (string, error) {
	name, field, _ := strings.Cut(rest, ".")
	call, step := s.sibling(root, name)
	switch {
	case call == nil:
		return "", lang.ErrUnknown
	case step == nil:
		return "", fmt.Errorf("%w: %s has not run", lang.ErrUnknown, name)
	case field == "outputs" || strings.HasPrefix(field, "outputs."):
		return s.output(call, step, strings.TrimPrefix(field, "outputs."))
	case step.Kind == structs.KindLoop && root == "steps":
		step = s.step(step.Parent) // As in Argo, the step group answers for a loop in a steps template.
	case step.Kind == structs.KindRetry && step.First != 0 && field != "status":
		step = s.step(step.First) // the latest attempt
	}
	var value string
	switch field {
	case "id":
		value = structs.ArgoID(s.Header.Name, step.Path)
	case "status":
		value = string(step.ShownPhase())
	case "ip":
		value = step.Address
	case "exitCode":
		value = step.ExitCode
	case "hostNodeName":
		value = step.NodeName
	case "startedAt":
		value = timestamp(step.StartedAt)
	case "finishedAt":
		value = timestamp(step.FinishedAt)
	default:
		return "", lang.ErrUnknown
	}
	if value == "" {
		return "", fmt.Errorf("%w: %s is %s and has no %s", lang.ErrAbsent, name, step.Phase, field)
	}
	return value, nil
}

func timestamp(t structs.Time) string {
	if t == 0 {
		return ""
	}
	return t.Std().Format(time.RFC3339)
}

// output gives a step's "result", "parameters", "parameters.NAME" or "artifacts.NAME".
func (s *scope) output(call *program.Call, step *structs.Step, field string) (string, error) {
	if name, ok := strings.CutPrefix(field, "artifacts."); ok {
		return s.outputArtifact(call, step, name)
	}
	name, isParameter := strings.CutPrefix(field, "parameters.")
	ofAllItems := call.Looped() && step != s.owner
	switch {
	case !isParameter && field != "result" && (field != "parameters" || !ofAllItems):
		return "", lang.ErrUnknown
	case !step.Phase.Finished():
		return "", fmt.Errorf("%w: %s has not finished", lang.ErrUnknown, call.Name)
	case step.Kind == structs.KindLoop:
		return s.aggregate(step, field)
	case ofAllItems && step.Phase == structs.PhaseSkipped:
		return "[]", nil
	case field == "result" && step.Result != nil:
		return s.result(step)
	}
	if p := structs.FindParameter(step.Outputs, name); isParameter && p != nil {
		return s.outputValue(step, p)
	}

	template := s.Template(step)
	if isParameter && template != nil {
		declared := spec.FindParameter(template.Outputs.Parameters, name)
		if declared == nil {
			return "", fmt.Errorf("%w: %s has no such output", lang.ErrUnknown, call.Name)
		}
		if declared.ValueFrom != nil && declared.ValueFrom.Default != nil {
			return s.deferred(string(*declared.ValueFrom.Default))
		}
	}
	if step.Phase.Bad() && template != nil && (template.Body().IsPod() || template.HTTP != nil) {
		// A task that failed before it wrote an output must not break the handlers that report the failure.
		return "", nil
	}
	return "", fmt.Errorf("%w: %s is %s, and the output has no default", lang.ErrAbsent, call.Name, step.Phase)
}

// callKeys lists the names directly below steps.PREFIX or tasks.PREFIX.
func (s *scope) callKeys(root, prefix string) []string {
	if prefix == "" && root == callRoot(s.body) {
		return s.Template(s.body).CallNames()
	}
	name, field, _ := strings.Cut(prefix, ".")
	_, step := s.sibling(root, name)
	if step == nil {
		return nil
	}
	switch field {
	case "":
		keys := []string{"id", "status", "exitCode", "hostNodeName", "startedAt", "finishedAt", "outputs"}
		if step.Ready {
			keys = append(keys, "ip")
		}
		return keys
	case "outputs":
		return s.withArtifacts("parameters", "result")
	case "outputs.artifacts":
		return s.artifactNames(step.OutputArtifacts)
	case "outputs.parameters":
		var names []string
		if template := s.Template(step); template != nil {
			for _, p := range template.Outputs.Parameters {
				names = append(names, p.Name)
			}
		}
		return names
	}
	return nil
}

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

// bodyKeys lists the names directly below a prefix of bodyVariable.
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
		last = &structs.Step{Execution: structs.Execution{ExitCode: "0"}} // The first attempt has none before it.
	}
	return lang.Vars{
		"retries":            strconv.Itoa(retries),
		"lastRetry.exitCode": cmp.Or(last.ExitCode, "-1"),
		"lastRetry.status":   string(last.Phase),
		"lastRetry.duration": strconv.Itoa(int(last.FinishedAt.Sub(last.StartedAt).Seconds())),
		"lastRetry.message":  last.Message,
	}
}
