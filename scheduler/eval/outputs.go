package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Outputs works out a step's output parameters. If the step ran a task, files are the output files that it left.
// It returns the parameters that have a value, and the first error among the others.
// A file that is too large gives both an error and a parameter with that flaw.
func (c *Context) Outputs(s *structs.Step, files []structs.OutputValue) ([]structs.Parameter, error) {
	var outputs []structs.Parameter
	var problem error
	sc := c.bodyScope(s)
	for _, declared := range c.Template(s).Outputs.Parameters {
		p, err := sc.declaredOutput(&declared, files)
		if err == nil {
			outputs = append(outputs, p)
			continue
		}
		problem = cmp.Or(problem, fmt.Errorf("output parameter %s: %w", declared.Name, err))
		if slices.ContainsFunc(files, func(file structs.OutputValue) bool { return file.Name == declared.Name && file.TooLarge }) {
			// If the workflow goes on, its readers must fail, and not take it for an output that the task never wrote.
			outputs = append(outputs, structs.Parameter{Name: declared.Name, Value: structs.Value{Flaw: structs.FlawTooLarge}})
		}
	}
	return outputs, problem
}

func (s *scope) declaredOutput(declared *spec.Parameter, files []structs.OutputValue) (structs.Parameter, error) {
	text, err := s.outputText(declared, files)
	// A default stands in for a value that is missing, but never for one that is too large.
	_, overLimit := errors.AsType[*limits.ExceededError](err)
	_, unavailable := errors.AsType[unavailableError](err)
	if from := declared.ValueFrom; err != nil && !overLimit && !unavailable && from != nil && from.Default != nil {
		text, err = s.render(string(*from.Default))
	}
	if err != nil {
		return structs.Parameter{}, err
	}
	p, err := s.newParameter(declared.Name, lang.Rendered{Text: text})
	if err == nil {
		p.GlobalName, err = s.render(declared.GlobalName)
	}
	return p, err
}

// outputText returns an output's value from whichever source it declares, and by default from the file that the task left.
func (s *scope) outputText(declared *spec.Parameter, files []structs.OutputValue) (string, error) {
	from := declared.ValueFrom
	switch {
	case from == nil && declared.Value != nil:
		return s.render(string(*declared.Value))
	case from == nil:
		return "", errors.New("it has no value")
	case from.Expression != "":
		expression, err := s.render(from.Expression)
		if err != nil {
			return "", err
		}
		return s.Lang.Value(expression, s)
	case from.Parameter != "":
		return s.render(from.Parameter)
	case from.ConfigMapKeyRef != nil:
		return s.configMapParameter(from.ConfigMapKeyRef)
	case from.Supplied != nil:
		if p := suppliedValue(s.body, declared); p != nil {
			return s.text(p.Value), nil
		}
		return "", errors.New("nobody has set it, and it has no default")
	}
	i := slices.IndexFunc(files, func(file structs.OutputValue) bool { return file.Name == declared.Name })
	switch {
	case i < 0:
		return "", errors.New("the task left no value for it")
	case files[i].TooLarge:
		return "", unavailableError(files[i].Problem)
	case files[i].Problem != "":
		return "", errors.New(files[i].Problem)
	default:
		return files[i].Value, nil
	}
}

// KeepResult stores the result of a step's task. For an incomplete result it stores only the flaw, which it also returns as an error.
// The flaw does not fail this step, but any that uses the result.
func (c *Context) KeepResult(s *structs.Step, end *structs.TaskEnd) error {
	if flaw := end.ResultFlaw(); flaw != 0 {
		s.Result = &structs.Value{Flaw: flaw}
		return flawError("its result", flaw)
	}
	s.Result = new(c.Value(end.Result))
	return nil
}

// result is the text of a step's Result, which must not be nil.
func (c *Context) result(s *structs.Step) (string, error) {
	text, flaw := c.text(*s.Result), s.Result.Flaw
	// Only a step from format 1 has a result and no fingerprint. Nothing but its length shows that the result was cut.
	if s.Fingerprint == 0 && len(text) == structs.CutResultBytes {
		flaw = structs.FlawCut
	}
	if flaw != 0 {
		return "", flawError("the result of "+c.Header.DisplayName(s), flaw)
	}
	return text, nil
}

// outputValue is the text of one of a step's output parameters.
func (c *Context) outputValue(s *structs.Step, p *structs.Parameter) (string, error) {
	if p.Flaw != 0 {
		return "", unavailableError(fmt.Sprintf("the output %s of %s was too large to keep%s", p.Name, c.Header.DisplayName(s), useArtifacts))
	}
	return c.text(p.Value), nil
}

const useArtifacts = "; pass the data as an artifact instead"

func flawError(what string, flaw structs.Flaw) error {
	var cause string
	switch flaw {
	case structs.FlawTooLarge:
		cause = (&limits.ExceededError{Limit: limits.ParameterBytes, What: what}).Error()
	case structs.FlawGap:
		cause = what + " may lack a part, as the node had to read it from the container engine's log"
	case structs.FlawCut:
		cause = fmt.Sprintf("%s was cut to %d bytes by a node that had not been upgraded", what, structs.CutResultBytes)
	}
	return unavailableError(cause + useArtifacts)
}

// unavailableError is about a value that the task gave but that Weir could not keep whole. No default stands in for it.
type unavailableError string

func (e unavailableError) Error() string { return string(e) }
