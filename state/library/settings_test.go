package library_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
)

func TestDefaultsMayBeWrittenInAnyStyle(t *testing.T) {
	for _, text := range []string{
		"spec:\n  parallelism: 7",
		`{"spec": {"parallelism": 7}}`,
		"{\n\t\"spec\": {\n\t\t\"parallelism\": 7\n\t}\n}\n",
		"{spec: {parallelism: 7}}",
		"    spec:\n      parallelism: 7\n",
		"\n  # ours\n  spec:\n    parallelism: 7 # seven\n  ",
		"---\nspec:\n  parallelism: 7\n...\n",
		"# ours\n---\n  spec: {parallelism: 7}\n---\n",
		"\ufeffspec:\r\n  parallelism: 7\r\n",
		"apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nspec: {parallelism: 7}",
	} {
		defaults, err := library.DefaultsOf(map[string]string{"workflowDefaults": text})
		if err != nil || defaults == nil || defaults.Parallelism == nil || *defaults.Parallelism != 7 {
			t.Errorf("%q gives %+v, %v", text, defaults, err)
		}
	}
	for _, text := range []string{"", " \n", "# none yet\n", "---\n"} {
		if defaults, err := library.DefaultsOf(map[string]string{"workflowDefaults": text}); defaults != nil || err != nil {
			t.Errorf("%q gives %+v, %v", text, defaults, err)
		}
	}
}

func TestFaultyDefaultsAreRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"# ours\n  spec:\n    paralelism: 7":                   "workflowDefaults, line 3, column 5: unknown field",
		"{\"spec\":\n{\"parallelism\": \"many\"}}":             "line 2, column 17",
		"parallelism: 7":                                       "expected the key spec",
		"[spec]":                                               "expected the key spec",
		"spec: {}\n---\nspec: {}":                              "line 3, column 1: the defaults are one document",
		"spec: {}\nmetadata: {labels: {a: b}}":                 "spec.workflowMetadata",
		"spec: {templates: [{name: a, steps: [[{name: b}]]}]}": "template",
	} {
		err := library.CheckSettings(&structs.ConfigMap{Data: map[string]string{"workflowDefaults": text}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
	if err := library.CheckSettings(&structs.ConfigMap{BinaryData: map[string]string{"parallelism": "1"}}); err == nil {
		t.Error("a setting in binaryData was passed over")
	}
}
