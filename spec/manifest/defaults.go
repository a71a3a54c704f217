package manifest

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
	"github.com/weirflow/weir/spec/manifest/internal/validate"
)

// ReadDefaults reads an operator's workflowDefaults: one document with a part of a spec. If there is no document, it returns nil.
func ReadDefaults(source Source) (defaults *spec.WorkflowSpec, errors []Fault) {
	var report document.Report
	switch documents := document.Parse(source.Data, &report); {
	case len(documents) == 0:
	case len(documents) > 1:
		documents[1].Errorf("the defaults are one document, and this is a second")
	case !documents[0].Field("spec").Exists():
		documents[0].Errorf("expected the key spec, as in `spec: {parallelism: 10}`")
	default:
		at := documents[0]
		dropStatus(at)
		if metadata := at.Field("metadata"); metadata.Exists() {
			metadata.Key().Errorf("the defaults have no metadata: put labels and annotations in spec.workflowMetadata")
		}
		template := document.Decode[spec.WorkflowTemplate](at)
		support.Check(template, at, func(string) bool { return false })
		defaults = &template.Spec
		validate.Defaults(defaults, at.Field("spec"))
	}
	return defaults, errorsAmong(faultsOf(source, &report))
}
