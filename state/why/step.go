package why

import (
	"encoding/json"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Steps explains single steps of one workflow.
type Steps struct{ e *explainer }

// ForSteps returns an explainer that, unlike Explain, reads only what it needs for the steps that it is asked about.
func ForSteps(r state.Reader, header *structs.Workflow, compiled *program.Program) Steps {
	return Steps{&explainer{
		Reader: r, header: header, places: map[string]map[structs.Seq]int{},
		program: func() (*program.Program, error) { return compiled, nil },
	}}
}

// Wait is what a step, or else its latest attempt, waits for. It is nil if that is nothing, or only its children.
func (x Steps) Wait(s *structs.Step) *msg.StepWait {
	// While a workflow is being unpacked for a retry, its steps are those of the earlier run.
	if x.e.header.Chunks > 0 {
		return nil
	}
	if reason := s.WaitsFor(x.e.header); reason != "" && reason != structs.WaitChild {
		return new(x.e.wait(s, reason))
	}
	if attempt := x.e.LatestAttempt(s); attempt != nil {
		return x.Wait(attempt)
	}
	return nil
}

// Supplied lists the outputs that a person may still set on a waiting suspend step, or on a retry step's latest attempt.
func (x Steps) Supplied(s *structs.Step) (open []msg.Supplied) {
	if attempt := x.e.LatestAttempt(s); attempt != nil {
		s = attempt
	}
	if s.Kind != structs.KindSuspend || s.Stage != structs.StageOpen {
		return nil
	}
	compiled, _ := x.e.program()
	template := compiled.Template(s.Template)
	for _, p := range template.Outputs.Parameters {
		if p.ValueFrom == nil || p.ValueFrom.Supplied == nil || structs.FindParameter(s.Outputs, p.Name) != nil {
			continue
		}
		field := msg.Supplied{Name: p.Name, Default: (*string)(p.ValueFrom.Default)}
		fillFromParameter(&field, &p)
		if declared := spec.FindParameter(template.Inputs.Parameters, p.Name); declared != nil {
			fillFromParameter(&field, declared)
		}
		if input := structs.FindParameter(s.Inputs, p.Name); input != nil {
			fillFromInput(&field, x.e.Text(s.Workflow, input.Value))
		}
		open = append(open, field)
	}
	return open
}

// fillFromParameter takes a field's description and choices from a parameter's declaration.
func fillFromParameter(field *msg.Supplied, p *spec.Parameter) {
	if p.Description != nil {
		field.Description = string(*p.Description)
	}
	if len(p.Enum) > 0 {
		field.Enum = lists.Map(p.Enum, func(choice spec.Text) string { return string(choice) })
	}
}

// fillFromInput fills a field from the input of the same name: its choices if the input is JSON with an enum, and otherwise its default.
func fillFromInput(field *msg.Supplied, value string) {
	var menu struct{ Enum []string }
	if json.Unmarshal([]byte(value), &menu) == nil && len(menu.Enum) > 0 {
		field.Enum = menu.Enum
	} else {
		field.Default = &value
	}
}
