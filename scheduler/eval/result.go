package eval

import (
	"fmt"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// KeepResult gives a step the result of its task. One that is not whole is kept as its flaw, which is also returned.
// That does not fail the step, but whatever uses the result.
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
		return "", withheldError(fmt.Sprintf("the output %s of %s was too large to keep%s", p.Name, c.Header.DisplayName(s), useArtifacts))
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
	return withheldError(cause + useArtifacts)
}

// withheldError is about a value that exists but that Weir does not carry. No default stands in for it.
type withheldError string

func (e withheldError) Error() string { return string(e) }
