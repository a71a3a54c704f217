package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unsafe"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func documents(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(rapid.SampledFrom(awkward), rapid.String(), rapid.StringMatching(`[a \n#:-]{0,8}`), rapid.Just(strings.Repeat("k\x00", 200)))
	scalar := rapid.OneOf(text.AsAny(), rapid.Bool().AsAny(), rapid.Int().AsAny(), rapid.Just[any](nil))
	if depth == 0 {
		return scalar
	}
	inner := documents(depth - 1)
	return rapid.OneOf(scalar, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(text, inner, 0, 3).AsAny())
}

func TestACopyMeansWhatItsJSONDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := documents(4).Draw(t, "document")
		compact, _ := ToJSON(document, "")
		indented, _ := ToJSON(document, "  ")
		var asJSON, asYAML bytes.Buffer
		if err := errors.Join(CopyJSON(&asJSON, bytes.NewReader(compact)), CopyYAML(&asYAML, bytes.NewReader(compact))); err != nil {
			t.Fatal(err)
		}
		var back any
		err := yaml.Unmarshal(asYAML.Bytes(), &back)
		if again, _ := ToJSON(back, ""); err != nil || !bytes.Equal(again, compact) {
			t.Errorf("%s comes back as %s (%v) from\n%s", compact, again, err, &asYAML)
		}
		if !bytes.Equal(asJSON.Bytes(), indented) {
			t.Errorf("got %s, want %s", &asJSON, indented)
		}
	})
}

const sample = `{"a":{"b":[{"c":"one\n\ntwo\n","d":[]},["x y",1]],"e":{}},"f":"no"}`

func TestYAMLHasTheUsualStyle(t *testing.T) {
	text, err := ToYAML(json.RawMessage(sample))
	equal(t, nil, err)
	equal(t, `a:
  b:
    - c: |
        one

        two
      d: []
    - - x y
      - 1
  e: {}
f: "no"
`, string(text))
}

func TestACopyThatBreaksOffDoesNotParse(t *testing.T) {
	cause := errors.New("the agent has gone")
	for n := range len(sample) {
		var asJSON, asYAML bytes.Buffer
		broken := func() io.Reader { return io.MultiReader(strings.NewReader(sample[:n]), iotest.ErrReader(cause)) }
		for _, err := range []error{CopyJSON(&asJSON, broken()), CopyYAML(&asYAML, broken())} {
			if err == nil || err.Error() != cause.Error() {
				t.Errorf("after %d bytes: %v", n, err)
			}
		}
		if json.Valid(asJSON.Bytes()) || yaml.Unmarshal(asYAML.Bytes(), new(any)) == nil {
			t.Errorf("one of these parses:\n%s\n%s", &asJSON, &asYAML)
		}
		if CopyJSON(io.Discard, strings.NewReader(sample[:n])) == nil || CopyYAML(io.Discard, strings.NewReader(sample[:n])) == nil {
			t.Errorf("the first %d bytes pass for a document", n)
		}
	}
}

func TestARepeatedTextIsDecodedOnce(t *testing.T) {
	var texts []string
	equal(t, nil, DecodeShared(strings.NewReader(`["same", "other", "same"]`), &texts))
	equal(t, []string{"same", "other", "same"}, texts)
	if unsafe.StringData(texts[0]) != unsafe.StringData(texts[2]) {
		t.Error("it has two copies")
	}
}
