package program_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs/limits"
)

// shelf holds specs as JSON. The name of a cluster's starts with a slash.
type shelf map[string]string

func (s shelf) Template(cluster bool, name string) (found *spec.WorkflowSpec, err error) {
	if cluster {
		name = "/" + name
	}
	if text, ok := s[name]; ok {
		err = json.Unmarshal([]byte(text), &found)
	}
	return found, err
}

func (s shelf) Names(cluster bool) (names []string) {
	for key := range s {
		if name, ofCluster := strings.CutPrefix(key, "/"); ofCluster == cluster {
			names = append(names, name)
		}
	}
	return names
}

func parse(t *testing.T, text string) (s *spec.WorkflowSpec) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func calling(ref string) string {
	return `{"entrypoint": "main", "templateDefaults": {"timeout": "9s"},
		"templates": [{"name": "main", "steps": [[{"name": "a", "templateRef": {` + ref + `}}]]}]}`
}

var library = shelf{
	"lib.v1": `{"podMetadata": {"labels": {"from": "lib"}}, "templateDefaults": {"timeout": "1s"}, "templates": [
		{"name": "main", "steps": [
			[{"name": "a", "template": "leaf", "onExit": "bye"}],
			[{"name": "b", "when": "{{steps.a.outputs.result}}", "inline": {"steps": [[{"name": "c", "template": "main",
				"hooks": {"h": {"templateRef": {"name": "wide", "template": "leaf", "clusterScope": true}}}}]]}}]]},
		{"name": "leaf", "container": {}}, {"name": "bye", "container": {}}, {"name": "unused", "container": {}}]}`,
	"lib.v2":  `{"templates": [{"name": "leaf", "steps": [[{"name": "a", "templateRef": {"name": "gone", "template": "x"}}]]}]}`,
	"other":   `{"templates": [{"name": "leaf", "container": {}}]}`,
	"/wide":   `{"templates": [{"name": "leaf", "container": {}}]}`,
	"damaged": `[`,
}

func TestLinkFreezesWhatCanBeReached(t *testing.T) {
	for ref, want := range map[string]string{
		`"name": "lib.v1", "template": "main"`:                          "cluster/wide/leaf namespaced/lib.v1/bye namespaced/lib.v1/leaf namespaced/lib.v1/main",
		`"name": "lib.{{item}}", "template": "leaf"`:                    "namespaced/lib.v1/leaf namespaced/lib.v2/leaf",
		`"name": "lib.v1", "template": "{{item}}e{{=item}}d"`:           "namespaced/lib.v1/unused",
		`"name": "{{item}}", "template": "{{x}}", "clusterScope": true`: "cluster/wide/leaf",
	} {
		_, p, err := program.Link(parse(t, calling(ref)), nil, library)
		if err != nil {
			t.Fatalf("%s: %v", ref, err)
		}
		templates, whole := p.Stored()
		if got := strings.Join(slices.Sorted(maps.Keys(templates)), " "); got != want || whole != nil {
			t.Errorf("%s freezes %s and the spec %v, want only %s", ref, got, whole, want)
		}
	}
}

func TestBorrowedTemplatesResolveInTheirOwnObject(t *testing.T) {
	linked, _, err := program.Link(parse(t, calling(`"name": "lib.v1", "template": "main"`)), nil, library)
	if err != nil {
		t.Fatal(err)
	}
	p, err := program.Load(linked)
	if err != nil {
		t.Fatal(err)
	}
	const borrowed = "namespaced/lib.v1/main"
	inline := p.Template(borrowed).Call("b").InlineKey
	for _, c := range []struct {
		from, template string
		ref            *spec.TemplateRef
		want           string
	}{
		{"", "main", nil, "main"},
		{"main", "", program.TemplateRef(borrowed), borrowed},
		{inline, "main", nil, borrowed},
		{inline, "", &spec.TemplateRef{Name: "wide", Template: "leaf", ClusterScope: true}, "cluster/wide/leaf"},
		{"main", "leaf", nil, ""},
		{"main", borrowed, nil, ""},
		{"main", inline, nil, ""},
		{"main", "", &spec.TemplateRef{Template: "main"}, ""},
	} {
		if got, err := p.Resolve(c.from, c.template, c.ref); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v resolves to %q, %v", c, got, err)
		}
	}
	if leaf := p.Template("namespaced/lib.v1/leaf"); leaf.Timeout != "9s" || leaf.Metadata.Labels["from"] != "lib" {
		t.Errorf("the borrowed template has the timeout %q and the labels %v", leaf.Timeout, leaf.Metadata.Labels)
	}
	if !p.Template(borrowed).Call("a").WantsResult {
		t.Error("a result that a borrowed template reads is not wanted")
	}
	if name, scope := program.TemplateName(borrowed), program.Scope(inline); name != "main" || scope != "namespaced/lib.v1" {
		t.Errorf("the name is %q and the scope %q", name, scope)
	}
}

func TestLinkMergesAWholeSpec(t *testing.T) {
	base := shelf{"base": `{"entrypoint": "a", "suspend": true, "parallelism": 2, "templates": [{"name": "a", "container": {}}],
		"arguments": {"parameters": [{"name": "p", "value": "1", "enum": ["1"]}, {"name": "q", "value": "2"}]},
		"synchronization": {"mutexes": [{"name": "theirs"}]}, "nodeSelector": {"a": "base", "b": "base"}}`}
	const own = `{"workflowTemplateRef": {"name": "base"}, "arguments": {"parameters": [{"name": "p", "value": "3"}]},
		"synchronization": {"mutexes": [{"name": "mine"}]}, "nodeSelector": {"a": "own"}}`
	w := parse(t, own)
	_, p, err := program.Link(w, parse(t, `{"parallelism": 9, "priority": 4, "nodeSelector": {"b": "default", "c": "default"}}`), base)
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, `{"workflowTemplateRef": {"name": "base"}, "entrypoint": "a", "parallelism": 2, "priority": 4,
		"templates": [{"name": "a", "container": {}}], "synchronization": {"mutexes": [{"name": "mine"}]},
		"arguments": {"parameters": [{"name": "q", "value": "2"}, {"name": "p", "value": "3"}]},
		"nodeSelector": {"a": "own", "b": "base", "c": "default"}}`)
	_, whole := p.Stored()
	if diff := cmp.Diff(want, whole) + cmp.Diff(parse(t, own), w); diff != "" {
		t.Errorf("the merged spec, or the submitted one (-want +got):\n%s", diff)
	}
}

func TestAPlainSpecIsNotLinked(t *testing.T) {
	linked, p, err := program.Link(parse(t, `{"templates": [{"name": "a"}]}`), nil, nil)
	if err != nil || linked != nil || p.Template("a") == nil {
		t.Errorf("got %s, %v, %v", linked, p, err)
	}
}

func TestLinkNamesWhatIsWrong(t *testing.T) {
	all := maps.Clone(library)
	all["huge"] = `{"templates": [{"name": "a", "script": {"source": "` + strings.Repeat("x", 16<<20) + `"}}]}`
	for text, want := range map[string]string{
		calling(`"name": "wide", "template": "leaf"`):                    `there is no WorkflowTemplate "wide"`,
		calling(`"name": "other", "template": "x"`):                      `the WorkflowTemplate "other" has no template "x"`,
		calling(`"name": "lib.v2", "template": "leaf"`):                  `there is no WorkflowTemplate "gone"`,
		calling(`"name": "damaged", "template": "x"`):                    `reading the WorkflowTemplate "damaged"`,
		calling(`"name": "huge", "template": "a"`):                       "exceeds the limit request-bytes",
		`{"workflowTemplateRef": {"name": "x", "clusterScope": true}}`:   `there is no ClusterWorkflowTemplate "x"`,
		`{"workflowTemplateRef": {"name": "other"}}`:                     "has no entrypoint",
		`{"workflowTemplateRef": {"name": "other"}, "entrypoint": "no"}`: `has no template "no"`,
	} {
		if _, _, err := program.Link(parse(t, text), nil, all); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

func TestLinkBoundsItsSearch(t *testing.T) {
	const names = 2500
	many := shelf{}
	for i := range names {
		many[fmt.Sprint("lib-", i)] = "{}"
	}
	link := func(n int) error {
		calls := make([]string, n)
		for i := range calls {
			calls[i] = fmt.Sprintf(`{"name": "c%d", "templateRef": {"name": "x%d-{{item}}", "template": "a"}}`, i, i)
		}
		_, _, err := program.Link(parse(t, `{"templates": [{"name": "main", "steps": [[`+strings.Join(calls, ",")+`]]}]}`), nil, listed{many, many.Names(false)})
		return err
	}
	limittest.Edge(t, limits.ReferenceMatches, 256, func(over int) error { return link(limits.ReferenceMatches.Max/names + over) })
}

func TestLinkBoundsTheCopiesOfDefaults(t *testing.T) {
	const n = 1500
	templates := make([]string, n)
	for i := range templates {
		templates[i] = fmt.Sprintf(`{"name": "t%d", "steps": [[{"name": "a", "template": "t%d"}]]}`, i, i+1)
	}
	chain := shelf{"chain": `{"templates": [` + strings.Join(templates, ",") + `, {"name": "t1500"}]}`}
	w := parse(t, calling(`"name": "chain", "template": "t0"`))
	w.TemplateDefaults.Volumes = make([]spec.Volume, n)
	limittest.Refused(t, limits.YAMLNodes, 32, func() error { _, _, err := program.Link(w, nil, chain); return err })
}

// listed is a shelf that does not list its names anew for each search.
type listed struct {
	shelf
	names []string
}

func (l listed) Names(bool) []string { return l.names }
