package support

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

var update = flag.Bool("update", false, "rewrite the table in docs/reference/argo-compatibility.md")

// TestEveryFieldHasAVerdict follows the honoured fields from the honoured kinds. So honouring
// one more field makes it ask for verdicts on all that lies beneath.
func TestEveryFieldHasAVerdict(t *testing.T) {
	reached := map[field]bool{}
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		if !holdsFields(typ) {
			return
		}
		for typ.Kind() != reflect.Struct {
			typ = typ.Elem()
		}
		for key, f := range document.FieldsOf(typ) {
			name := field{f.Owner, key}
			if reached[name] {
				continue
			}
			reached[name] = true
			if r := rows[name]; r == nil {
				t.Errorf("%s.%s has no verdict", f.Owner, key)
			} else if r.verdict.runs() {
				walk(f.Type)
			}
		}
	}
	walk(reflect.TypeFor[spec.PodPatch]())
	for _, typ := range []reflect.Type{
		reflect.TypeFor[spec.Workflow](), reflect.TypeFor[spec.WorkflowTemplate](),
		reflect.TypeFor[spec.ClusterWorkflowTemplate](), reflect.TypeFor[spec.CronWorkflow](),
		reflect.TypeFor[spec.ConfigMap](), reflect.TypeFor[spec.Secret](), reflect.TypeFor[spec.PersistentVolumeClaim](),
	} {
		walk(typ)
	}

	for _, s := range table {
		for i, r := range s.rows {
			if r.note == "" && (r.verdict == differs || r.verdict == ignored || r.verdict == refused) {
				t.Errorf("%s: %s gives no reason", s.owner, r.fields)
			}
			for key := range strings.FieldsSeq(r.fields) {
				name := field{s.owner, key}
				if rows[name] != &s.rows[i] {
					t.Errorf("%s.%s has two verdicts", s.owner, key)
				}
				if !reached[name] && !slices.Contains([]string{kinds, annotations, fieldPaths, resources, resourceFields, loops}, s.owner) {
					t.Errorf("%s.%s has a verdict, but is no field that a run can reach", s.owner, key)
				}
			}
		}
	}
}

func TestDocumentationIsCurrent(t *testing.T) {
	const (
		path   = "../../../../docs/reference/argo-compatibility.md"
		marker = "<!-- The rest is generated: go test ./spec/manifest/internal/support -update -->\n"
	)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	want := prose + marker + markdown()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("run this test with -update (-want +got):\n%s", diff)
	}
}

func markdown() string {
	var out strings.Builder
	for _, part := range []struct {
		verdict Verdict
		heading string
	}{{refused, "Refused"}, {ignored, "Ignored"}, {differs, "Differs"}, {honoured, "Honoured"}} {
		fmt.Fprintf(&out, "\n### %s\n\n| In | Fields |\n|---|---|\n", part.heading)
		for _, s := range table {
			var groups []string
			for _, r := range s.rows {
				if r.verdict != part.verdict {
					continue
				}
				group := "`" + strings.Join(strings.Fields(r.fields), "`, `") + "`"
				if r.note != "" {
					group += " (" + r.note + ")"
				}
				groups = append(groups, group)
			}
			if groups != nil {
				fmt.Fprintf(&out, "| %s | %s |\n", s.title, strings.Join(groups, "; "))
			}
		}
	}
	return out.String()
}
