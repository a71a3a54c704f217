package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// value is a text in which the tags are left that have no value yet. It is known if there are none.
type value struct {
	text  string
	known bool
}

// scope holds the variables that can be worked out, wholly or in part. All others come later.
type scope map[string]value

// closed are the maps whose every key a scope holds.
var closed = []string{"inputs.parameters.", "workflow.parameters."}

// Lookup implements lang.Scope.
func (s scope) Lookup(name string) (string, error) {
	v, held := s[name]
	inClosed := slices.ContainsFunc(closed, func(prefix string) bool { return strings.HasPrefix(name, prefix) && name != prefix+"json" })
	switch {
	case v.known:
		return v.text, nil
	case !held && (inClosed || !lang.IsVariable(name) && !lang.IsVariable(name+".")):
		return "", lang.ErrUnknown
	}
	return "", lang.ErrLater
}

// Names implements lang.Scope.
func (s scope) Names(prefix string) (names []string) {
	if prefix != "item" && !slices.Contains(closed, prefix+".") {
		return nil
	}
	for key := range s.below(prefix + ".") {
		names = append(names, prefix+"."+key)
	}
	return names
}

// below returns the texts of the variables whose names have a prefix, by the rest of their names.
func (s scope) below(prefix string) map[string]string {
	texts := map[string]string{}
	for name, v := range s {
		if key, ok := strings.CutPrefix(name, prefix); ok {
			texts[key] = v.text
		}
	}
	return texts
}

// render replaces the tags that have a value. One that never will is a problem of the step.
func (w *walk) render(step *Step, text string, s scope) value {
	var out strings.Builder
	known := true
	for piece, isTag := range lang.Pieces(text) {
		name, _ := lang.WholeTag(piece)
		v, held := s[name]
		switch {
		case !isTag:
			v = value{piece, true}
		case !held:
			rendered, err := w.lang.Render(piece, s)
			v = (value{rendered.AsWritten(), !rendered.Late})
			if err != nil {
				step.fail(err)
				v = value{text: piece}
			}
		}
		known = known && v.known
		if out.Len()+len(v.text) > mostTextBytes {
			return value{text: strings.ToValidUTF8((out.String() + v.text)[:mostTextBytes], "") + "…"}
		}
		out.WriteString(v.text)
	}
	return value{out.String(), known}
}

func (s *Step) fail(err error) {
	if err != nil && !slices.Contains(s.Problems, err.Error()) {
		s.Problems = append(s.Problems, err.Error())
	}
}

// parameter works out what an argument or an input itself says, and reports whether it says anything.
func (w *walk) parameter(step *Step, p *spec.Parameter, s scope) (value, bool) {
	text := p.Value
	if from := p.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
		name, key := w.render(step, from.ConfigMapKeyRef.Name, s), w.render(step, from.ConfigMapKeyRef.Key, s)
		entry, found := w.objects.configMap(name.text)[key.text]
		switch {
		case found:
			text = new(spec.Text(entry))
		case !name.known || !key.known:
			return value{text: fmt.Sprintf("{{the key %s of the ConfigMap %s}}", key.text, name.text)}, true
		case from.Default == nil:
			step.fail(fmt.Errorf("the files hold no ConfigMap %s with the key %s", name.text, key.text))
			return value{text: "{{" + p.Name + "}}"}, true
		default:
			text = from.Default
		}
	} else if text == nil {
		text = p.Default
	}
	if text == nil {
		return value{}, false
	}
	return w.render(step, string(*text), s), true
}

// fill adds parameters to a scope. They may refer to each other in any order, so each round settles those that it can.
func (w *walk) fill(step *Step, s scope, prefix string, parameters []spec.Parameter) {
	for _, p := range parameters {
		s[prefix+p.Name] = value{text: "{{" + prefix + p.Name + "}}"}
	}
	open := slices.Clone(parameters)
	for before := -1; len(open) != before; {
		before = len(open)
		open = slices.DeleteFunc(open, func(p spec.Parameter) bool {
			v, _ := w.parameter(&Step{}, &p, s)
			if v.known {
				s[prefix+p.Name] = v
			}
			return v.known
		})
	}
	for _, p := range open {
		if v, given := w.parameter(step, &p, s); given {
			s[prefix+p.Name] = v
		}
	}
}

func (w *walk) workflowScope(metadata spec.ObjectMeta, problems *Step) scope {
	source := w.program.Spec
	s := scope{
		"workflow.namespace": {w.Namespace, true}, "workflow.mainEntrypoint": {source.Entrypoint, true},
		"workflow.serviceAccountName": {source.ServiceAccountName, true},
	}
	if metadata.Name != "" {
		s["workflow.name"] = value{metadata.Name, true}
	}
	// workflowMetadata may replace these.
	if source.WorkflowMetadata == nil {
		for key, text := range metadata.Labels {
			s["workflow.labels."+key] = value{text, true}
		}
		for key, text := range metadata.Annotations {
			s["workflow.annotations."+key] = value{text, true}
		}
	}
	w.fill(problems, s, "workflow.parameters.", source.Arguments.Parameters)
	return s
}

// bodyScope is what a template sees: the workflow's variables, its inputs and, if it is inline, all that its caller sees.
func (w *walk) bodyScope(step *Step, call *spec.Call, t *spec.Template, caller scope, takesGlobals bool) scope {
	s := maps.Clone(w.globals)
	if call.Inline != nil {
		s = maps.Clone(caller)
	}
	var own []spec.Parameter
	for _, input := range t.Inputs.Parameters {
		v, given := w.globals["workflow.parameters."+input.Name]
		given = given && takesGlobals
		if !given {
			if argument := spec.FindParameter(call.Arguments.Parameters, input.Name); argument != nil {
				v, given = w.parameter(step, argument, caller)
			}
		}
		if given {
			s["inputs.parameters."+input.Name] = v
		} else {
			own = append(own, input)
		}
	}
	w.fill(step, s, "inputs.parameters.", own)
	for side, artifacts := range map[string][]spec.Artifact{"inputs": t.Inputs.Artifacts, "outputs": t.Outputs.Artifacts} {
		for _, a := range artifacts {
			s[side+".artifacts."+a.Name+".path"] = w.render(step, a.Path, s)
		}
	}
	for _, p := range t.Outputs.Parameters {
		if p.ValueFrom != nil && p.ValueFrom.Path != "" {
			s["outputs.parameters."+p.Name+".path"] = w.render(step, p.ValueFrom.Path, s)
		}
	}
	return s
}
