package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/textfile"
)

// warnOfUnusedOverrides warns of parameters that are set from outside but that the workflow never reads, such as a misspelt -p.
func (o *Options) warnOfUnusedOverrides(w *spec.Workflow, at document.Position) {
	if len(o.Parameters) == 0 || w.Spec.Borrows() {
		return
	}
	known := declaredParameters(&w.Spec, cmp.Or(o.Entrypoint, w.Spec.Entrypoint))
	var references []lang.Reference
	for text := range at.Field("spec").Strings {
		references = append(references, referencesIn(text)...)
	}
	for _, p := range o.Parameters {
		references = append(references, referencesIn(p.Value)...)
	}
	for _, ref := range references {
		name, named := strings.CutPrefix(ref.Name, "workflow.parameters.")
		if ref.Name == "workflow.parameters" || named && (name == "json" || ref.Dynamic) {
			return // Any of them may be read.
		}
		if named {
			known = append(known, name)
		}
	}
	at = at.Field("spec").Field("arguments")
	for _, p := range o.Parameters {
		if !slices.Contains(known, p.Name) {
			at.Warnf("the parameter %q is set, but the workflow neither declares nor uses it%s", p.Name, at.Suggest(p.Name, slices.Values(known)))
		}
	}
}

// declaredParameters names the workflow's arguments, and the inputs of the templates that receive them.
func declaredParameters(s *spec.WorkflowSpec, entrypoint string) (names []string) {
	receivers := []string{entrypoint, s.AllHooks()[spec.ExitHook].Template}
	for i := range s.Templates {
		for call := range s.Templates[i].Calls {
			receivers = append(receivers, call.AllHooks()[spec.ExitHook].Template)
		}
	}
	declared := slices.Clone(s.Arguments.Parameters)
	for i := range s.Templates {
		if t := &s.Templates[i]; slices.Contains(receivers, t.Name) {
			declared = append(declared, s.Effective(t).Inputs.Parameters...)
		}
	}
	for _, p := range declared {
		names = append(names, p.Name)
	}
	return names
}

// referencesIn lists the variables of a text that has tags or may be a bare expression. Validation reports its errors.
func referencesIn(text string) (references []lang.Reference) {
	if lang.HasTag(text) {
		references, _ = lang.References(text)
	} else if strings.Contains(text, "workflow") {
		references, _ = lang.ExpressionReferences(text)
	}
	return references
}

// Parameter is one -p name=value.
type Parameter struct {
	Name, Value string
}

// ReadParameters reads a file that maps names to values. A scalar keeps its spelling, so 1.10 is not 1.1.
// A list or a map becomes JSON, as a loop's item does.
func ReadParameters(source Source) (parameters []Parameter, _ []Fault) {
	parsed := document.Parse(source.Name, source.Data)
	lines := map[string]int{}
	for _, root := range parsed.Documents {
		if !root.IsObject() || root.Field("apiVersion").Exists() && root.Field("metadata").IsObject() {
			root.Errorf("expected a map from parameters' names to their values, such as `size: 10`")
			continue
		}
		for name, at := range root.Members {
			if !spec.ParameterName.MatchString(name) {
				at.Key().Errorf("%.80q is not a valid parameter name: %s", name, spec.ParameterNameAdvice)
			} else if line, twice := lines[name]; twice {
				at.Key().Errorf("the parameter %q is already set on line %d", name, line)
			}
			lines[name] = at.Key().Line()
			value := at.Text()
			if at.IsObject() || at.IsList() {
				value = string(*document.Decode[spec.Raw](at))
			}
			parameters = append(parameters, Parameter{name, value})
		}
	}
	if len(parameters) == 0 && !parsed.Failed() {
		parsed.Warn(textfile.Start, "the file sets no parameter")
	}
	return parameters, parsed.Faults()
}

// applyOverrides sets the fields of a workflow that the options override.
func (o *Options) applyOverrides(w *spec.Workflow) {
	for _, p := range o.Parameters {
		w.Spec.SetParameter(p.Name, p.Value)
	}
	w.Spec.Entrypoint = cmp.Or(o.Entrypoint, w.Spec.Entrypoint)
	w.Spec.FailFastStrategy = cmp.Or(spec.FailFastStrategy(o.FailFastStrategy), w.Spec.FailFastStrategy)
	m := &w.Metadata
	if o.Name != "" || o.GenerateName != "" {
		m.Name, m.GenerateName = o.Name, o.GenerateName
	}
	if m.Labels == nil && len(o.Labels) > 0 {
		m.Labels = map[string]string{}
	}
	maps.Copy(m.Labels, o.Labels)
}
