package program

import (
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// markResults finds the calls whose standard output something may read. All other output stays out of Raft.
func (t *Template) markResults(workflow *spec.WorkflowSpec) {
	if len(t.calls) == 0 {
		return
	}
	all := false                                         // set if a reference may be to any call
	mark := func(references []lang.Reference, _ error) { // validation has refused what does not parse
		for _, reference := range references {
			root, rest, _ := strings.Cut(reference.Name, ".")
			if root != "steps" && root != "tasks" {
				continue
			}
			name, field, _ := strings.Cut(rest, ".")
			if call := t.calls[name]; call == nil || (reference.Dynamic && field == "") {
				all = all || name == "" || reference.Dynamic
			} else if field == "" || field == "outputs" || field == "outputs.result" {
				call.WantsResult = true
			}
		}
	}
	volumes := &spec.Template{PodSettings: spec.PodSettings{Volumes: workflow.Volumes}}
	for _, source := range []*spec.Template{t.Template, volumes} {
		for text := range source.Strings {
			if lang.HasTag(text) {
				mark(lang.References(text))
			}
		}
	}
	for _, global := range workflow.Arguments.Parameters {
		if global.Value != nil && lang.HasTag(string(*global.Value)) {
			mark(lang.References(string(*global.Value)))
		}
	}
	for _, expression := range appendExpressions(nil, t.Template) {
		if expression != "" {
			mark(lang.ExpressionReferences(expression))
		}
	}
	for _, call := range t.calls {
		call.WantsResult = call.WantsResult || all
	}
}

// appendExpressions adds the bare expressions that can read a template's calls, those of its inline templates included.
func appendExpressions(list []string, t *spec.Template) []string {
	for _, output := range t.Outputs.Parameters {
		if output.ValueFrom != nil {
			list = append(list, output.ValueFrom.Expression)
		}
	}
	list = appendFromExpressions(list, t.Outputs.Artifacts)
	if t.HTTP != nil {
		list = append(list, t.HTTP.SuccessCondition)
	}
	for call := range t.Calls {
		list = appendFromExpressions(list, call.Arguments.Artifacts)
		for _, hook := range call.Hooks {
			list = appendFromExpressions(append(list, hook.Expression), hook.Arguments.Artifacts)
		}
		if inline := call.Inline; inline != nil {
			if inline.RetryStrategy != nil {
				list = append(list, inline.RetryStrategy.Expression)
			}
			list = appendExpressions(list, inline)
		}
	}
	return list
}

func appendFromExpressions(list []string, artifacts []spec.Artifact) []string {
	for i := range artifacts {
		list = append(list, artifacts[i].FromExpression)
	}
	return list
}
