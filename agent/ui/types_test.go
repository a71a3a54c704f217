package ui

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write api.d.ts")

// schema is as much of OpenAPI's as the API's types use.
type schema struct {
	Ref        string `json:"$ref"`
	AllOf      []schema
	Type       string
	Enum       []string
	Items      *schema
	Properties map[string]schema
	Required   []string
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
}

func (s schema) typeScript() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case len(s.AllOf) == 1:
		return s.AllOf[0].typeScript()
	case s.Enum != nil:
		return `"` + strings.Join(s.Enum, `" | "`) + `"`
	case s.Items != nil:
		return s.Items.typeScript() + "[]"
	case s.Properties != nil:
		var fields []string
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			mark := "?"
			if slices.Contains(s.Required, name) {
				mark = ""
			}
			fields = append(fields, name+mark+": "+s.Properties[name].typeScript())
		}
		return "{ " + strings.Join(fields, "; ") + " }"
	case s.Type == "object":
		var values schema
		_ = json.Unmarshal(s.AdditionalProperties, &values) // A boolean says nothing of them.
		return "Record<string, " + values.typeScript() + ">"
	case s.Type == "integer":
		return "number"
	case s.Type == "":
		return "unknown"
	}
	return s.Type
}

// The scripts are checked against these types, so a change to the API that would break a page fails the lint.
func TestTheScriptsTypesAreTheAPIs(t *testing.T) {
	var document struct {
		Components struct{ Schemas map[string]schema }
	}
	data, err := os.ReadFile("../../docs/openapi.json")
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	want := "// Generated from docs/openapi.json by `make openapi`. Do not edit.\n\ndeclare namespace Api {\n"
	for _, name := range slices.Sorted(maps.Keys(document.Components.Schemas)) {
		want += fmt.Sprintf("  type %s = %s;\n", name, document.Components.Schemas[name].typeScript())
	}
	want += "}\n"
	if *update {
		if err := os.WriteFile("api.d.ts", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("api.d.ts"); err != nil || string(got) != want {
		t.Errorf("api.d.ts is out of date (%v); run `make openapi`", err)
	}
}
