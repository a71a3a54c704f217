package generate

import (
	"encoding/json"
	"testing"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec/manifest"
)

// Seeds skip validation to be quick, so this sample stands for them.
func TestWorkflowsAreValid(t *testing.T) {
	for seed := range uint64(400) {
		d := dice.New(seed)
		w := Workflow(d, NewMix(d))
		w.Metadata.Name = "w"
		file, err := json.Marshal(w)
		if err != nil {
			t.Fatal(err)
		}
		bundle := manifest.Load([]manifest.Source{{Name: "file", Data: file}}, manifest.Options{Purpose: manifest.Run})
		if faults := bundle.Errors(); len(faults) > 0 {
			t.Fatalf("seed %d: %v\n%s", seed, faults, file)
		}
	}
}
