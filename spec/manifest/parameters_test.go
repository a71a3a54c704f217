package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/spec/manifest"
)

var parameterFiles = map[string]string{
	"a: no\nb: 0123\nc: 1e3\nd: 2026-01-02\ne: 1.10\nf: ~\ng: Zoë": "[{a no} {b 0123} {c 1e3} {d 2026-01-02} {e 1.10} {f } {g Zoë}] []",
	`{"a": 1.10, "b": {"y": [1, "<"], "x": null}}`:                 `[{a 1.10} {b {"x":null,"y":[1,"<"]}}] []`,
	"---\n---\na: &x {k: 1}\nb: {<<: *x}\n---\n":                   `[{a {"k":1}} {b {"k":1}}] []`,
	"\xff\xfea\x00:\x00 \x00\xe9\x00\r\x00\n\x00":                  "[{a é}] []",
	"a: |\r\n  x\r\n  y\r\n":                                       "[{a x\ny\n}] []",
	"# none yet\n":                                                 "[] [f:1:1: warning: the file sets no parameter]",
	"a: [no]":                                                      "[{a [false]}] [f:1:5: warning: YAML reads no as false",
	"a: 1\na: 2":                                                   `f:2:1: the key "a" is repeated`,
	"a: 1\n---\na: 2":                                              `f:3:1: the parameter "a" is already set on line 1`,
	"a b: 1":                                                       `f:1:1: "a b" is not a valid parameter name`,
	`{"a": 1} 0{"b": 2} 1" "`:                                      "[{a 1} {b 2}] [f:1:10: expected a map",
	"a=1\nb=2":                                                     "f:1:1: expected a map",
	"- {name: a, value: 1}":                                        "f:1:1: expected a map",
	"apiVersion: v1\nmetadata: {name: w}":                          "f:1:1: expected a map",
}

func TestReadParameters(t *testing.T) {
	for text, want := range parameterFiles {
		if got := fmt.Sprint(manifest.ReadParameters(manifest.Source{Name: "f", Data: []byte(text)})); !strings.Contains(got, want) {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

// FuzzParameters requires that what was read reads the same once it is written as JSON.
func FuzzParameters(f *testing.F) {
	for text := range parameterFiles {
		f.Add(text)
	}
	read := func(data []byte) (map[string]string, []manifest.Fault) {
		parameters, faults := manifest.ReadParameters(manifest.Source{Data: data})
		values := map[string]string{}
		for _, p := range parameters {
			values[p.Name] = p.Value
		}
		return values, (&manifest.Bundle{Faults: faults}).Errors()
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, errors := read([]byte(text))
		if len(errors) > 0 {
			return
		}
		written, err := json.Marshal(values)
		if err != nil {
			t.Fatal(err)
		}
		if again, errors := read(written); len(errors) > 0 || !cmp.Equal(values, again) {
			t.Errorf("first %q; then %q, %v", values, again, errors)
		}
	})
}
