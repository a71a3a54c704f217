package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const secretHead = "kind: Secret\nmetadata: {name: s}\n"

func TestSecretValues(t *testing.T) {
	b := load(secretHead+`type: Opaque
data: {raw: AP8=, both: b2xk}
stringData: {both: new, pin: 0123, tag: "{{nope}}"}`, run)
	wantFaults(t, b.Faults)
	if diff := cmp.Diff(map[string]string{"raw": "\x00\xff", "both": "new", "pin": "0123", "tag": "{{nope}}"}, b.Secrets[0].Values()); diff != "" {
		t.Error(diff)
	}
}

func TestASecretIsNeverTakenForAConfigMap(t *testing.T) {
	for _, text := range []string{
		"kind: SecretList\nitems: [{metadata: {name: s}, data: {a: YQ==}}]",
		"metadata: {name: s}\ndata: {a: YQ==}\nstringData: {b: b}",
	} {
		if b := load(text, run); len(b.Faults)+len(b.ConfigMaps) > 0 || len(b.Secrets) != 1 || b.Secrets[0].Values()["a"] != "a" {
			t.Errorf("%s: got %+v", text, b)
		}
	}
}

func TestASecretLosesKubectlsCopyOfIt(t *testing.T) {
	b := load(`kind: Secret
metadata:
  name: s
  annotations: {owner: me, kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"a":"hunter2"}}'}`, run)
	if diff := cmp.Diff(map[string]string{"owner": "me"}, b.Secrets[0].Metadata.Annotations); diff != "" {
		t.Error(diff)
	}
}

func TestNoFaultQuotesASecret(t *testing.T) {
	for body, want := range map[string]string{
		"data: {a: hunter2!}":                      "f:3:11: the value must be base64",
		"data: hunter2":                            "f:3:7: data must be an object, not text",
		"stringData:\n  a:hunter2":                 "stringData must be an object",
		"stringData: [hunter2]":                    "not a list",
		"stringData: {a:hunter2}":                  "the key (not shown) is not valid",
		"stringData: {a: x,hunter2}":               "YAML reads no value here",
		"stringData: {a: x,hunter2,hunter2}":       "is repeated",
		"stringData: {a: x,hunter2: [y]}":          "the value must be a string",
		"stringData:\n  a: *hunter2":               "starts with * in quotes",
		"stringData:\n  b: [-]\n  a: *hunter2":     "invalid YAML",
		"stringData:\n  a: !hunter2":               "starts with ! in quotes",
		"stringData:\n  a: &hunter2":               "YAML reads no value here",
		"stringData:\n  a: &hunter2 [*hunter2]":    "inside its own anchor",
		"stringData:\n  a: #hunter2":               "YAML reads no value here",
		"stringData:\n  a: \"hunter2":              "never closed",
		"stringData:\n  a: \"\\hunter2\"":          "invalid YAML",
		"stringData:\n  <<: hunter2":               "merges objects",
		"stringData:\n  a: |\n    x\nhunter2: y":   "unknown field (not shown)",
		"stringData:\n  a: hunter2\xe9":            "is not UTF-8",
		"stringData:\n  a: hunter2\x07":            "the character (not shown)",
		"stringData:\n  a: x\n---\nhunter2":        "expected an object",
		"immutable: hunter2":                       "true or false",
		"stringData:\n  a: x\n  hunter2\n  b: y\n": "invalid YAML",
	} {
		got := fmt.Sprint(load(secretHead+body, run).Faults)
		if !strings.Contains(got, want) || strings.Contains(got, "unter") {
			t.Errorf("%q\n got %s\nwant %s", body, got, want)
		}
	}
}

// FuzzSecretValue puts any text around a value, in a file that stays one Secret.
func FuzzSecretValue(f *testing.F) {
	for _, c := range "!&*%@`|>'\"[]{},#?:-\\\t\n" {
		f.Add(string(c), "")
		f.Add("x"+string(c), string(c))
		f.Add("!"+string(c), ": y")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, field := range []string{"data", "stringData"} {
			text := secretHead + field + ":\n  a: " + before + "hunter2" + after
			if got := fmt.Sprint(load(text, run).Faults); strings.Contains(got, "unter2") && !strings.Contains(text, "---") {
				t.Errorf("%q: %s", text, got)
			}
		}
	})
}
