package command

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"

	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// awkward are strings that YAML could take for something else.
var awkward = []string{
	"", "true", "no", "null", "~", "1.10", "007", "1e3", "0x1f", "2026-01-02", "a: b", "- a", "# c", "a #c", " lead", "trail ", "*x", "{{x}}",
	"one\ntwo\n", "\n", " one\n  two", "a\n\n", "a \nb", "---", "a\n---\nb", "tab\t", "\x1b[0m\x00\x7f", "a\r\nb", `"\`, "é😀\u2028\u0085", "<<", "? a", "|",
}

func awkwardData() map[string]string {
	data := map[string]string{}
	for i, text := range awkward {
		data[fmt.Sprint("k", i)] = text
	}
	return data
}

func TestYAMLOutputReadsBackTheSame(t *testing.T) {
	var out bytes.Buffer
	p := NewEnv(nil, &out, io.Discard).AddOutput(&cobra.Command{})
	p.Format = FormatYAML
	if err := p.PrintOne(api.ConfigMap{Data: awkwardData()}, "", ""); err != nil {
		t.Fatal(err)
	}
	var back struct{ Data map[string]string }
	if err := yaml.Unmarshal(out.Bytes(), &back); err != nil {
		t.Fatalf("%v:\n%s", err, &out)
	}
	equal(t, awkwardData(), back.Data)
}

func TestWhatIsPostedLoadsBackTheSame(t *testing.T) {
	m := &spec.ConfigMap{APIVersion: spec.CoreVersion, Kind: spec.KindConfigMap, Metadata: spec.ObjectMeta{Name: "a"}, Data: awkwardData()}
	other := *m
	other.Metadata.Name = "b"
	file, err := Documents(m, &other)
	if err != nil {
		t.Fatal(err)
	}
	bundle := manifest.Load([]manifest.Source{{Name: "request", Data: file}}, manifest.Options{Purpose: manifest.Run})
	equal(t, nil, bundle.Faults)
	equal(t, []*spec.ConfigMap{m, &other}, bundle.ConfigMaps)
}
