package library_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

func TestASubmissionNeedsTheParametersThatItsTemplateLeavesOpen(t *testing.T) {
	templates := library.Library{State: sim.NewWorld().View().Reader, Namespace: "a", Given: []*structs.Object{{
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

func TestASpecMayBeWrittenOutUpToTheLimit(t *testing.T) {
	source := &spec.WorkflowSpec{Entrypoint: "a", Templates: []spec.Template{{Name: "a", Suspend: &spec.Suspend{}}}}
	source.SetParameter("text", strings.Repeat("x", 1000))
	templates := library.Library{State: sim.NewWorld().View().Reader, Namespace: "a"}
	event, err := templates.Submission(spec.ObjectMeta{}, source)
	if err != nil {
		t.Fatal(err)
	}
	limittest.Lower(t, &limits.RequestBytes, len(event.JSON))
	if _, err := templates.Submission(spec.ObjectMeta{}, source); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	limits.RequestBytes.Max--
	if _, err := templates.Submission(spec.ObjectMeta{}, source); err == nil || !strings.Contains(err.Error(), "written out in full, exceeds the limit request-bytes") {
		t.Errorf("one above the limit: %v", err)
	}
}
