package library_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
)

func TestASubmissionNeedsTheParametersThatItsTemplateLeavesOpen(t *testing.T) {
	templates := library.Library{State: sim.NewWorld().View().Reader, Namespace: "a", Coming: []*structs.Object{{
		Kind: spec.KindWorkflowTemplate, Namespace: "a", Name: "etl",
		JSON: []byte(`{"entrypoint": "a", "arguments": {"parameters": [{"name": "day"}]}, "templates": [{"name": "a", "suspend": {}}]}`),
	}}}
	source := &spec.WorkflowSpec{WorkflowTemplateRef: &spec.WorkflowTemplateRef{Name: "etl"}}
	if _, err := templates.Submission(spec.ObjectMeta{}, source); err == nil || !strings.Contains(err.Error(), `"day" has no value`) {
		t.Errorf("without it: %v", err)
	}
	source.SetParameter("day", "")
	if _, err := templates.Submission(spec.ObjectMeta{}, source); err != nil {
		t.Errorf("with an empty value: %v", err)
	}
}
