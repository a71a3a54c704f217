package selector_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
)

func TestEveryTermMustHold(t *testing.T) {
	header := &structs.Workflow{Name: "w"}
	step := &structs.Step{
		Path: "[0].a(0:x:1,y:2)", DisplayName: "a(0:x:1,y:2)", Template: "work", Phase: structs.PhaseFailed,
		Inputs: []structs.Parameter{{Name: "size", Value: structs.Value{Text: "a=b"}}},
	}
	for text, want := range map[string]bool{
		"templateName=work,phase==Failed":      true,
		"templateName=work,phase!=Failed":      false,
		`displayName=a(0:x:1\,y:2)`:            true,
		`name=w[0].a(0:x:1\,y:2)`:              true,
		"inputs.parameters.size.value=a=b":     true,
		"inputs.parameters.other.value=a=b":    false,
		"id=" + structs.ArgoID("w", step.Path): true,
	} {
		picks, err := selector.Parse(text)
		if got := picks.Matches(state.NewStore().View().Reader, header, step); err != nil || got != want {
			t.Errorf("%s matches: %t, %v", text, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{"approve": "is not FIELD=VALUE", "displayname=a": `did you mean "displayName"`, "phase=Failed,": "is not FIELD=VALUE"} {
		if _, err := selector.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
