package spec_test

import (
	"encoding/json"
	"testing"

	"github.com/weirflow/weir/spec"
)

func TestBorrowsFindsEveryReference(t *testing.T) {
	const call, hooks = `{"templateRef": {"name": "lib"}}`, `{"hooks": {"exit": {"templateRef": {"name": "lib"}}}}`
	for text, want := range map[string]bool{
		`{"templates": [{"steps": [[{"template": "templateRef", "onExit": "a"}]]}]}`: false,
		`{"workflowTemplateRef": {"name": "lib"}}`:                                   true,
		hooks: true,
		`{"templates": [{"steps": [[` + call + `]]}]}`:                            true,
		`{"templates": [{"dag": {"tasks": [` + hooks + `]}}]}`:                    true,
		`{"templates": [{"steps": [[{"inline": {"steps": [[` + call + `]]}}]]}]}`: true,
	} {
		var s spec.WorkflowSpec
		if err := json.Unmarshal([]byte(text), &s); err != nil || s.Borrows() != want {
			t.Errorf("%s: want %t (%v)", text, want, err)
		}
	}
}
