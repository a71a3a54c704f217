package manifest

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
	"github.com/weirflow/weir/spec/manifest/internal/validate"
	"github.com/weirflow/weir/spec/textfile"
)

// ReadDefaults reads an operator's workflowDefaults: one document with a part of a spec. If there is no document, it returns nil.
func ReadDefaults(source Source) (defaults *spec.WorkflowSpec, errors []Fault) {
	file := document.Parse(source.Name, source.Data)
	if len(file.Documents) > 1 {
		file.Documents[1].Errorf("the defaults are one document, and this is a second")
	} else if len(file.Documents) == 1 {
		defaults = decodeDefaults(file.Documents[0])
	}
	return defaults, textfile.Errors(file.Faults())
}

func decodeDefaults(at document.Position) *spec.WorkflowSpec {
	if !at.Field("spec").Exists() {
		at.Errorf("expected the key spec, as in `spec: {parallelism: 10}`")
		return nil
	}
	dropStatus(at)
	if metadata := at.Field("metadata"); metadata.Exists() {
		metadata.Key().Errorf("the defaults have no metadata: put labels and annotations in spec.workflowMetadata")
	}
	template := document.Decode[spec.WorkflowTemplate](at)
	support.Check(template, at, nil)
	validate.Defaults(&template.Spec, at.Field("spec"))
	return &template.Spec
}
