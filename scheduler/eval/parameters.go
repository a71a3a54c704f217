package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// newParameter stores a rendered value. Its basis is all that the scope has read since the parameter before.
func (s *scope) newParameter(name string, value lang.Rendered) (structs.Parameter, error) {
	if err := cmp.Or(limits.ParameterBytes.Check("the parameter "+name, len(value.Text)), s.produce(len(value.Text))); err != nil {
		return structs.Parameter{}, err
	}
	return structs.Parameter{Name: name, Value: s.Value(value.Text), Late: value.Late, Basis: s.reads.takeBasis()}, nil
}

// source returns the unrendered text that a parameter of the spec stands for, and whether it has any.
func (s *scope) source(p *spec.Parameter) (string, bool, error) {
	fromConfigMap := p.ValueFrom != nil && p.ValueFrom.ConfigMapKeyRef != nil
	switch {
	case fromConfigMap && s.dryRun != nil:
		return s.dryRun.configMapSource(s, p), true, nil
	case fromConfigMap:
		text, err := s.configMapSource(p)
		return text, true, err
	case p.Value != nil:
		return string(*p.Value), true, nil
	case p.Default != nil:
		return string(*p.Default), true, nil
	default:
		return "", false, nil
	}
}

// configMapSource returns the ConfigMap entry that a parameter names, or else its default.
func (s *scope) configMapSource(p *spec.Parameter) (string, error) {
	text, err := s.configMapParameter(p.ValueFrom.ConfigMapKeyRef)
	if errors.Is(err, errNoEntry) && p.ValueFrom.Default != nil {
		return string(*p.ValueFrom.Default), nil
	}
	return text, err
}

// completeAll renders the late tags of a list of parameters, in place, as far as this scope can.
func (s *scope) completeAll(parameters []structs.Parameter) error {
	for i, p := range parameters {
		if !p.Late {
			continue
		}
		s.expansions = 0
		value, err := s.completeLate(&p)
		if err == nil {
			parameters[i], err = s.newParameter(p.Name, value)
		}
		if err != nil {
			return fmt.Errorf("parameter %s: %w", p.Name, err)
		}
	}
	return nil
}

// Prepare reads the workflow's parameters and applies its workflowMetadata. stored must be the caller's own copy,
// and already in the draft, since later entries may refer to earlier ones.
func (c *Context) Prepare(stored *structs.Spec) error {
	sc := &scope{Context: c, starting: true}
	stored.Parameters = nil
	source := *c.Program.Spec
	for _, p := range stored.Overrides() {
		source.SetParameter(p.Name, p.Text)
	}
	for _, argument := range source.Arguments.Parameters {
		text, _, err := sc.source(&argument)
		var p structs.Parameter
		if err == nil {
			p, err = sc.newParameter(argument.Name, lang.Defer(text))
		}
		if err != nil {
			return fmt.Errorf("parameter %s: %w", argument.Name, err)
		}
		stored.Parameters = append(stored.Parameters, p)
	}
	if err := sc.completeAll(stored.Parameters); err != nil {
		return err
	}
	if metadata := c.Program.Spec.WorkflowMetadata; metadata != nil && c.dryRun == nil {
		return sc.addMetadata(stored, metadata)
	}
	return nil
}

func (s *scope) addMetadata(stored *structs.Spec, metadata *spec.WorkflowMetadata) error {
	f := fields{scope: s}
	stored.Annotations = f.entries("workflowMetadata.annotations", stored.Annotations, metadata.Annotations)
	stored.Labels = f.entries("workflowMetadata.labels", stored.Labels, metadata.Labels)
	for _, key := range slices.Sorted(maps.Keys(metadata.LabelsFrom)) {
		value, err := s.Lang.Value(metadata.LabelsFrom[key].Expression, s)
		f.fail("workflowMetadata.labelsFrom."+key, cmp.Or(err, s.produce(len(value))))
		if f.err != nil {
			return f.err
		}
		stored.Labels[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(stored.Labels)) {
		f.fail("label "+key, spec.ValidLabelValue(stored.Labels[key]))
	}
	return f.err
}

// entries returns a new map with base's entries and then the rendered ones of each layer.
func (f *fields) entries(field string, base map[string]string, layers ...map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	for _, layer := range layers {
		for _, key := range slices.Sorted(maps.Keys(layer)) {
			all[f.text(field, key)] = f.text(field, layer[key])
		}
	}
	return all
}

// SetInputs gives a new step its inputs: the caller's argument, or else what the template itself says.
func (c *Context) SetInputs(s *structs.Step, call *program.Call) error {
	caller, body := c.callScope(s), c.bodyScope(s)
	s.Inputs = nil
	for _, input := range c.Template(s).Inputs.Parameters {
		p, given, err := caller.argument(s, call, &input)
		if err != nil {
			return &ReferenceError{fmt.Errorf("argument %s: %w", input.Name, err)}
		}
		if !given {
			text, ok, err := body.source(&input)
			if !ok {
				return fmt.Errorf("inputs.parameters.%s was not supplied", input.Name)
			}
			if err == nil {
				p, err = body.newParameter(input.Name, lang.Defer(text))
			}
			if err != nil {
				return fmt.Errorf("input %s: %w", input.Name, err)
			}
		}
		s.Inputs = append(s.Inputs, p)
	}
	// A dry run has no artifacts to pass on.
	if err := body.completeAll(s.Inputs); err != nil || c.dryRun != nil {
		return err
	}
	return c.setInputArtifacts(s, s)
}

// InheritInputs gives an attempt the inputs of its retry step, with tags such as {{retries}} filled.
func (c *Context) InheritInputs(attempt, retry *structs.Step) error {
	attempt.Inputs = slices.Clone(retry.Inputs)
	if err := c.bodyScope(attempt).completeAll(attempt.Inputs); err != nil {
		return err
	}
	return c.setInputArtifacts(attempt, retry)
}

// argument returns what a call passes for an input, and whether it passes anything.
func (s *scope) argument(callee *structs.Step, call *program.Call, input *spec.Parameter) (structs.Parameter, bool, error) {
	isExit := callee.Role != structs.RoleChild && call.Name == spec.ExitHook
	if call == s.Program.Entry || (isExit && len(call.Arguments.Parameters) == 0) {
		if p := structs.FindParameter(s.Draft.Spec(s.Header.ID).Parameters, input.Name); p != nil {
			return *p, true, nil
		}
	}
	argument := spec.FindParameter(call.Arguments.Parameters, input.Name)
	if argument == nil {
		return structs.Parameter{}, false, nil
	}
	source, given, err := s.source(argument)
	if !given || err != nil {
		return structs.Parameter{}, false, err
	}
	value, err := s.renderLate(source)
	// If the argument is only the output of a skipped step, the input falls back on its own value.
	if _, whole := lang.WholeTag(source); whole && errors.Is(err, lang.ErrAbsent) && hasSource(input) {
		return structs.Parameter{}, false, nil
	}
	if err != nil {
		return structs.Parameter{}, false, err
	}
	p, err := s.newParameter(input.Name, value)
	return p, true, err
}

func hasSource(p *spec.Parameter) bool {
	return p.Value != nil || p.Default != nil || p.ValueFrom != nil
}
