package spec

import (
	"encoding/json"
	"reflect"

	"github.com/weirflow/weir/structs/limits"
)

// Effective returns a copy of t with templateDefaults merged beneath it, and with the workflow's
// retryStrategy if it still has none. The copy shares whatever the merge left alone, so it is read-only.
func (s *WorkflowSpec) Effective(t *Template) *Template {
	merged := *t
	if s.TemplateDefaults != nil {
		defaults := s.TemplateDefaults.applicableTo(t.Body())
		mergeUnder(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(defaults), "")
	}
	if merged.RetryStrategy == nil {
		merged.RetryStrategy = s.RetryStrategy
	}
	return &merged
}

// DefaultsBound returns a function that checks how many templates may take the templateDefaults. Each gets a copy, so large
// defaults multiply the size of a file, as YAML aliases do.
func (s *WorkflowSpec) DefaultsBound() func(templates int) error {
	values := 0
	if s.TemplateDefaults != nil {
		written, _ := json.Marshal(s.TemplateDefaults) // every type here can be written
		for token := range Raw(written).tokens {
			if token != json.Delim('}') && token != json.Delim(']') {
				values++
			}
		}
	}
	return func(templates int) error {
		return limits.YAMLNodes.Check("the number of values, with templateDefaults written into each template,", templates*values)
	}
}

// Over returns the spec with that of a WorkflowTemplate or the operator's defaults merged beneath it, or s itself
// if under is nil. The result shares whatever the merge left alone, so it is read-only.
func (s *WorkflowSpec) Over(under *WorkflowSpec) *WorkflowSpec {
	if under == nil {
		return s
	}
	merged := *s
	mergeUnder(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(*under), "")
	merged.Suspend, merged.WorkflowTemplateRef = s.Suspend, s.WorkflowTemplateRef
	return &merged
}

// applicableTo returns the defaults without those that a template of this body could not set itself.
func (t *Template) applicableTo(body Body) Template {
	d := *t
	d.Name, d.Steps, d.Resource, d.Plugin = "", nil, nil, nil
	keepIf(body == BodyContainer, &d.Container)
	keepIf(body == BodyScript, &d.Script)
	keepIf(body == BodyDAG, &d.DAG)
	keepIf(body == BodyContainerSet, &d.ContainerSet)
	keepIf(body == BodySuspend, &d.Suspend)
	keepIf(body == BodyHTTP, &d.HTTP)
	keepIf(body == BodyData, &d.Data)

	group := body.IsGroup()
	keepIf(group, &d.Parallelism)
	keepIf(group, &d.FailFast)
	keepIf(group, &d.FailFastStrategy)
	keepIf(!group, &d.ActiveDeadlineSeconds)
	keepIf(!group && body != BodySuspend, &d.Timeout)
	keepIf(!group && body != BodySuspend, &d.PendingTimeout)
	return d
}

// keepIf clears a field unless keep is set.
func keepIf[T any](keep bool, field *T) {
	if !keep {
		var zero T
		*field = zero
	}
}
