package validate

import (
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/structs/limits"
)

func hasSource(p spec.Parameter) bool { return p.Value != nil || p.ValueFrom != nil }

// checkParameters checks what all parameters have in common, and calls more for the checks that depend on their role.
func checkParameters(list []spec.Parameter, owner position, more func(spec.Parameter, position)) {
	if len(list) == 0 {
		return
	}
	unique := newNameSet("parameter", parameterForm)
	for i, p := range list {
		at := owner.Field("parameters").Index(i)
		unique.add(p.Name, at)
		if p.Value != nil {
			at.Field("value").Check(limits.ParameterBytes.Check("the value of "+p.Name, len(*p.Value)))
		}
		if p.ValueFrom != nil {
			checkKeyRef(p.ValueFrom.ConfigMapKeyRef, at.Field("valueFrom"), "configMapKeyRef")
		}
		checkGlobalName(p.GlobalName, at)
		more(p, at)
	}
}

func checkGlobalName(name string, owner position) {
	if name != "" {
		parameterForm.check(owner.Field("globalName"), "global", name)
	}
}

// checkKeyRef checks a reference to an entry of a ConfigMap or a Secret, which is written in a field of owner. ref may be nil.
func checkKeyRef(ref *spec.KeyRef, owner position, field string) {
	if ref != nil {
		require(owner.Field(field), field, "name", ref.Name)
		require(owner.Field(field), field, "key", ref.Key)
	}
}

var parameterSources = []string{"path", "parameter", "expression", "configMapKeyRef", "supplied", "jsonPath", "jqFilter", "event"}

// checkValueFrom checks that a parameter's valueFrom has exactly one source, and an allowed one. what names its role.
func checkValueFrom(at position, what string, allowed ...string) {
	at = at.Field("valueFrom")
	if !at.Exists() {
		return // it is inherited, and not written here
	}
	set := checkAtMostOne(at, "valueFrom", parameterSources...)
	switch {
	case len(set) == 0 && !at.Damaged():
		at.Errorf("the valueFrom of %s needs %s", what, document.Join(allowed, "or"))
	case len(set) == 1 && !slices.Contains(allowed, set[0]):
		at.Field(set[0]).Key().Errorf("%s takes its value from %s, not from %s", what, document.Join(allowed, "or"), set[0])
	}
}

// checkOwnArguments checks the spec's arguments, completed by its workflowTemplateRef and the operator's defaults.
func (w *workflow) checkOwnArguments() {
	own, merged := w.spec.Arguments, w.merged.Arguments
	own.Parameters = spec.OwnEntries(merged.Parameters, own.Parameters)
	own.Artifacts = spec.OwnEntries(merged.Artifacts, own.Artifacts)
	checkArguments(&own, w.at.Field("arguments"), w.isStored || w.local == nil)
}

// checkArguments checks the arguments of a spec or a call. If partial is set, an unknown spec may still supply values.
func checkArguments(a *spec.Arguments, at position, partial bool) {
	checkParameters(a.Parameters, at, func(p spec.Parameter, at position) {
		switch {
		case p.ValueFrom != nil:
			checkValueFrom(at, "an argument", "configMapKeyRef", "supplied", "event")
		case p.Value != nil:
			if len(p.Enum) > 0 && !inEnum(*p.Value, p.Enum) && !at.Field("enum").Damaged() {
				at.Field("value").Errorf("the value %q of %q is not in its enum %q", *p.Value, p.Name, p.Enum)
			}
		case !partial && p.Name != "":
			advice := ""
			if p.Default != nil {
				advice = ": default counts only in a template's inputs"
			}
			at.Field("value").Errorf("the argument %q has no value%s", p.Name, advice)
		}
	})
	checkArtifacts(a.Artifacts, at, func(a spec.Artifact, at position) {
		from := checkAtMostOne(at, "the artifact", "from", "fromExpression")
		if partial {
			return
		}
		checkHasAddress(a, at)
		if len(from)+len(writtenFields(at, locations...)) == 0 && !a.Located() {
			at.Field("from").Errorf("the artifact %q needs from, fromExpression or a location", a.Name)
		}
	})
}

// inEnum reports whether a value is allowed, or may be once its tags are rendered.
func inEnum(value spec.Text, enum []spec.Text) bool {
	return slices.Contains(enum, value) || lang.HasTag(string(value))
}

func checkInputs(t *template) {
	at := t.at.Field("inputs")
	checkParameters(t.Inputs.Parameters, at, func(p spec.Parameter, at position) {
		if p.ValueFrom != nil {
			checkValueFrom(at, "an input", "configMapKeyRef", "supplied")
		}
	})
	checkArtifacts(spec.OwnEntries(t.effective.Inputs.Artifacts, t.Inputs.Artifacts), at, func(a spec.Artifact, at position) {
		checkArtifactPath(a, at, t.body)
		checkHasAddress(a, at)
		for _, field := range writtenFields(at, "from", "fromExpression") {
			at.Field(field).Key().Errorf("an input artifact cannot have %s: pass it in the caller's arguments", field)
		}
	})
}

// outputSources returns where the outputs of a body can come from.
func outputSources(body spec.Body) []string {
	switch body {
	case spec.BodyContainer, spec.BodyScript, spec.BodyContainerSet:
		return []string{"path"}
	case spec.BodySteps, spec.BodyDAG:
		return []string{"parameter", "expression"}
	case spec.BodySuspend:
		return []string{"supplied"}
	case spec.BodyResource:
		return []string{"jsonPath", "jqFilter"}
	default:
		return parameterSources
	}
}

func (s scope) checkOutputs(t *template) {
	at := t.at.Field("outputs")
	checkParameters(spec.OwnEntries(t.effective.Outputs.Parameters, t.Outputs.Parameters), at, func(p spec.Parameter, at position) {
		switch {
		case !hasSource(p):
			at.Field("valueFrom").Errorf("the output parameter %q needs value or valueFrom", p.Name)
		case p.Value != nil && p.ValueFrom != nil:
			at.Field("valueFrom").Errorf("the output parameter %q has both value and valueFrom", p.Name)
		case p.ValueFrom != nil:
			checkValueFrom(at, "an output of a "+string(t.body)+" template", outputSources(t.body)...)
			s.checkExpression(at.Field("valueFrom").Field("expression"))
		}
	})
	checkArtifacts(spec.OwnEntries(t.effective.Outputs.Artifacts, t.Outputs.Artifacts), at, func(a spec.Artifact, at position) {
		checkOutputArtifact(a, at, t.body)
		s.checkExpression(at.Field("fromExpression"))
	})
}
