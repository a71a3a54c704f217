package rpc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	nodeselector "github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func checkStrategy(strategy string) error {
	if strategy == "" || slices.Contains(spec.FailFastStrategies, spec.FailFastStrategy(strategy)) {
		return nil
	}
	return msg.Errorf(msg.CodeInvalid, "%.80q is not a fail-fast strategy: use Wait, Stop or Terminate", strategy)
}

func checkNodeSelector(text string) error {
	if err := limits.ActionTextBytes.Check("the node field selector", len(text)); err != nil {
		return tooLarge(err)
	}
	// It would match every step, and is most likely an unset variable of a script.
	if text != "" && strings.TrimSpace(text) == "" {
		return msg.Errorf(msg.CodeInvalid, "the node field selector is blank")
	}
	if _, err := nodeselector.Parse(text); err != nil {
		return invalid(err)
	}
	return nil
}

func checkSetting(s *structs.Setting) error {
	switch {
	case s.Selector == "":
		return msg.Errorf(msg.CodeInvalid, "a node field selector must say which suspend steps to set")
	case s.Phase != "" && !s.Phase.Completed():
		return msg.Errorf(msg.CodeInvalid, "a step cannot be set to the phase %.80q: use Succeeded, Failed or Error", s.Phase)
	case s.Phase == "" && s.Message == "" && len(s.Outputs) == 0:
		return msg.Errorf(msg.CodeInvalid, "there is nothing to set: give a phase, a message or an output parameter")
	}
	if err := limits.ActionTextBytes.Check("the message", len(s.Message)); err != nil {
		return tooLarge(err)
	}
	return cmp.Or(checkNodeSelector(s.Selector), checkParameters(s.Outputs))
}

func checkParameters(parameters []structs.NamedText) error {
	if err := limits.ActionParameters.Check("the number of parameters", len(parameters)); err != nil {
		return tooLarge(err)
	}
	for _, p := range parameters {
		if !spec.ParameterName.MatchString(p.Name) {
			return msg.Errorf(msg.CodeInvalid, "%.80q is not a valid parameter name: %s", p.Name, spec.ParameterNameAdvice)
		}
		if err := limits.ParameterBytes.Check("the value of "+p.Name, len(p.Text)); err != nil {
			return tooLarge(err)
		}
	}
	return nil
}

// lastOfEach lets the last value of a name win, as it does in a submission.
func lastOfEach(parameters []structs.NamedText) (kept []structs.NamedText) {
	for _, p := range parameters {
		kept = append(slices.DeleteFunc(kept, func(earlier structs.NamedText) bool { return earlier.Name == p.Name }), p)
	}
	return kept
}
