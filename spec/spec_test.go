package spec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	out := new(T)
	if err := json.Unmarshal([]byte(text), out); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestEffective(t *testing.T) {
	const defaults = `{
		"retryStrategy": {"limit": 9},
		"templateDefaults": {
			"timeout": "1m", "parallelism": 2, "nodeSelector": {"os": "linux", "disk": "hdd"},
			"container": {"image": "base", "args": ["a"], "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]},
			"script": {"image": "other"}
		}}`
	for name, c := range map[string]struct{ spec, template, want string }{
		"container": {
			defaults,
			`{"nodeSelector": {"disk": "ssd"}, "container": {"args": ["b"], "env": [{"name": "A", "valueFrom": {}}]}}`,
			`{"timeout": "1m", "nodeSelector": {"os": "linux", "disk": "ssd"}, "retryStrategy": {"limit": 9},
			  "container": {"image": "base", "args": ["b"], "env": [{"name": "B", "value": "1"}, {"name": "A", "valueFrom": {}}]}}`,
		},
		"a group takes no timeout": {
			defaults,
			`{"dag": {}, "retryStrategy": {}}`,
			`{"dag": {}, "retryStrategy": {}, "parallelism": 2, "nodeSelector": {"os": "linux", "disk": "hdd"}}`,
		},
		"only the defaults' retryStrategy merges": {
			`{"retryStrategy": {"expression": "x"}, "templateDefaults": {"failFast": true, "retryStrategy": {"limit": 3, "retryPolicy": "Always"}}}`,
			`{"dag": {}, "failFast": false, "retryStrategy": {"limit": 0}}`,
			`{"dag": {}, "failFast": false, "retryStrategy": {"limit": 0, "retryPolicy": "Always"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, template := parse[WorkflowSpec](t, c.spec), parse[Template](t, c.template)
			if diff := cmp.Diff(parse[Template](t, c.want), s.Effective(template)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !cmp.Equal(s, parse[WorkflowSpec](t, c.spec)) || !cmp.Equal(template, parse[Template](t, c.template)) {
				t.Error("the merge changed its input")
			}
		})
	}
}

func TestSetParameter(t *testing.T) {
	original := parse[WorkflowSpec](t, `{"arguments": {"parameters": [{"name": "a", "value": "x", "enum": ["x"]}]}}`)
	s := *original
	s.SetParameter("a", "y")
	s.SetParameter("b", "")
	want := parse[Arguments](t, `{"parameters": [{"name": "a", "value": "y"}, {"name": "b", "value": ""}]}`)
	if diff := cmp.Diff(*want, s.Arguments); diff != "" || *original.Arguments.Parameters[0].Value != "x" {
		t.Errorf("the original has %q\n%s", *original.Arguments.Parameters[0].Value, diff)
	}
}

func TestOlderSpellings(t *testing.T) {
	c := parse[Call](t, `{"onExit": "new", "hooks": {"exit": {"template": "old"}, "up": {"template": "up"}}}`)
	if diff := cmp.Diff(map[string]Hook{"exit": {Template: "new"}, "up": {Template: "up"}}, c.AllHooks()); diff != "" {
		t.Error(diff)
	}
	s := parse[Synchronization](t, `{"mutexes": [{"name": "a"}], "mutex": {"name": "b"}, "semaphore": {"namespace": "c"}}`)
	if !slices.Equal(s.AllMutexes(), []Mutex{{Name: "a"}, {Name: "b"}}) || !slices.Equal(s.AllSemaphores(), []Semaphore{{Namespace: "c"}}) {
		t.Errorf("got %v and %v", s.AllMutexes(), s.AllSemaphores())
	}
	if got := (&CronWorkflowSpec{Schedule: "@daily"}).AllSchedules(); !slices.Equal(got, []string{"@daily"}) {
		t.Errorf("got %q", got)
	}
}

func TestStrings(t *testing.T) {
	template := parse[Template](t, `{"name": "a", "annotations": {"d": "e", "b": "c"}, "steps": [[
		{"inline": {"script": {"source": "f"}}, "withItems": [1, {"g": ["h\n"]}], "hooks": {"i": {"expression": "j"}}}]]}`)
	if got := strings.Join(slices.Collect(template.Strings), ""); got != "abcdefgh\nij" {
		t.Errorf("got %q", got)
	}
}

func TestScalarsAreEchoed(t *testing.T) {
	c := parse[Call](t, `{"arguments": {"parameters": [{"value": 1.5, "default": true}]},
		"withItems": [], "withSequence": {"count": "3", "start": "03", "end": "{{x}}"}}`)
	got, err := json.Marshal(c)
	const want = `{"arguments":{"parameters":[{"value":"1.5","default":"true"}]},` +
		`"withItems":[],"withSequence":{"count":3,"start":"03","end":"{{x}}"}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if err := json.Unmarshal([]byte(`{"value": {}}`), new(Parameter)); err == nil {
		t.Error("an object passed for a value")
	}
	if item := parse[Item](t, `[ "\u003c", "\\u003c" ]`); string(*item) != `["<","\\u003c"]` {
		t.Errorf("got %s", *item)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"90": "1m30s", "0": "0s", "1h30m": "1h30m0s",
		"-1": "negative", "-1s": "negative", "1.5": `needs a unit, as in "1.5s"`, "2d": `write "48h"`,
		"": "not a duration", "5 m": "not a duration", "99999999999": "too long",
	} {
		d, err := ParseDuration(text)
		if err == nil && d.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v, want %s", text, d, err, want)
		}
	}
	if _, err := ParseUnitDuration("90"); !strings.Contains(fmt.Sprint(err), "needs a unit") {
		t.Errorf("got %v", err)
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("a", 64)
	for name, c := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"name":         {ValidName, []string{"a", "a.b-1", long}, []string{"", "A", "a_b", "a..b", "a-", "a/b"}},
		"namespace":    {ValidNamespace, []string{"team-1"}, []string{"", "a.b", long}},
		"label key":    {ValidLabelKey, []string{"A_b", "example.com/x"}, []string{"", "/x", "a/b/c", "A/b"}},
		"label value":  {ValidLabelValue, []string{"", "A.b_c"}, []string{"a b", "-a", "a\n", long}},
		"display name": {ValidDisplayName, []string{"A.b"}, []string{"a", "a_b", long}},
	} {
		for _, text := range slices.Concat(c.good, c.bad) {
			if err := c.check(text); (err == nil) != slices.Contains(c.good, text) {
				t.Errorf("%s %q: got %v", name, text, err)
			}
		}
	}
	if got := (&ObjectMeta{GenerateName: long}).GeneratedName("12345"); got != long[:58]+"12345" {
		t.Errorf("got %q", got)
	}
}
