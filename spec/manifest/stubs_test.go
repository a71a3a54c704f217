package manifest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

// namesNoOutput finds an attempt that Apply refuses, whatever the template.
func namesNoOutput(a stub.Attempt) bool {
	for _, outputs := range []map[string]string{a.Parameters, a.Artifacts, a.Files} {
		for name := range outputs {
			if !spec.ParameterName.MatchString(name) {
				return true
			}
		}
	}
	return false
}

// FuzzStubs requires that a stub's attempts reach its task as they were read.
func FuzzStubs(f *testing.F) {
	for _, seed := range []string{
		"a:", "a: [1, 0]", "a: []\r\n---\r\nb: {result: 'x=y', log: \"é\\n\"}", `{"a": {"exitCode": "{{retries}}", "error": "attempt"}}`,
		"a: &x {parameters: {p: 1.10}, artifacts: {t: text}, files: {f: .}}\nb: [*x, {<<: *x, exitCode: 2}]", "a: 256", "- a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, faults := manifest.ReadStubs(manifest.Source{Data: []byte(text)})
		if len((&manifest.Bundle{Faults: faults}).Errors()) > 0 || strings.Contains(text, stub.Image) {
			return
		}
		for name, s := range set {
			if slices.ContainsFunc(s.Attempts, namesNoOutput) {
				continue
			}
			workflow := &spec.WorkflowSpec{Templates: []spec.Template{{Name: name}}}
			stub.Set{name: s}.Apply([]stub.Object{{Spec: workflow}})
			play, err := stub.Parse(workflow.Templates[0].Script.Source)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(s.Attempts, play.Attempts, cmpopts.EquateEmpty()); diff != "" || play.Name != name {
				t.Errorf("%q became %q:\n%s", name, play.Name, diff)
			}
		}
	})
}
