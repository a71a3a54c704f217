package spec

import (
	"bytes"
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
		mergeBeneath(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(defaults), "")
	}
	if merged.RetryStrategy == nil {
		merged.RetryStrategy = s.RetryStrategy
	}
	return &merged
}

// DefaultsBound returns a check of how many templates take the templateDefaults.
// Each gets a copy, so the defaults multiply a file as an alias does.
func (s *WorkflowSpec) DefaultsBound() func(templates int) error {
	values := 0
	if s.TemplateDefaults != nil {
		written, _ := json.Marshal(s.TemplateDefaults) // every type here can be written
		tokens := json.NewDecoder(bytes.NewReader(written))
		tokens.UseNumber()
		for {
			token, err := tokens.Token()
			if err != nil {
				break
			}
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
	mergeBeneath(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(*under), "")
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

func keepIf[T any](keep bool, field *T) {
	if !keep {
		var zero T
		*field = zero
	}
}

// mergeBeneath fills what top leaves unset from base, and writes through none of top's pointers.
// Objects and maps merge by key. A list merges only if its field has a merge tag, given here as key,
// which names the field that identifies an entry; top's entry then replaces base's whole.
func mergeBeneath(top, base reflect.Value, key string) {
	switch {
	case base.IsZero():
	case top.IsZero():
		top.Set(base)
	case top.Kind() == reflect.Struct:
		for i := range top.NumField() {
			mergeBeneath(top.Field(i), base.Field(i), top.Type().Field(i).Tag.Get("merge"))
		}
	case top.Kind() == reflect.Pointer && top.Elem().Kind() == reflect.Struct:
		merged := reflect.New(top.Type().Elem())
		merged.Elem().Set(top.Elem())
		mergeBeneath(merged.Elem(), base.Elem(), "")
		top.Set(merged)
	case top.Kind() == reflect.Map:
		merged := reflect.MakeMap(top.Type())
		for _, layer := range []reflect.Value{base, top} {
			for k, v := range layer.Seq2() {
				merged.SetMapIndex(k, v)
			}
		}
		top.Set(merged)
	case key != "":
		top.Set(mergeLists(top, base, key))
	}
}

// mergeLists puts base's entries first, so that a template's variables can refer to the defaults'.
func mergeLists(top, base reflect.Value, key string) reflect.Value {
	replaced := make(map[string]bool, top.Len())
	for _, entry := range top.Seq2() {
		replaced[entry.FieldByName(key).String()] = true
	}
	merged := reflect.Zero(top.Type())
	for _, entry := range base.Seq2() {
		if !replaced[entry.FieldByName(key).String()] {
			merged = reflect.Append(merged, entry)
		}
	}
	return reflect.AppendSlice(merged, top)
}
