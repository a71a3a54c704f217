package generate

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

// The simulator skips validation for speed, so this test validates a sample of what it generates.
func TestWorkflowsAreValid(t *testing.T) {
	testenv.Slow(t)
	for seed := range uint64(200) {
		d := random.New(seed)
		mix, stored := NewMix(d), spec.ObjectMeta{Name: Stored}
		w := Workflow(d, mix)
		w.Metadata.Name = "w"
		var file []byte
		for _, object := range []any{
			w,
			spec.Workflow{Kind: spec.KindWorkflowTemplate, Metadata: stored, Spec: *Template(d, mix)},
			spec.Workflow{Kind: spec.KindClusterWorkflowTemplate, Metadata: stored, Spec: *Template(d, mix)},
			spec.CronWorkflow{Kind: spec.KindCronWorkflow, Metadata: stored, Spec: *Cron(d, mix, nil)},
		} {
			text, err := json.Marshal(object)
			if err != nil {
				t.Fatal(err)
			}
			file = fmt.Appendf(file, "---\n%s\n", text)
		}
		bundle := manifest.Load([]manifest.Source{{Name: "file", Data: file}}, manifest.Options{Purpose: manifest.Run})
		if faults := bundle.Errors(); len(faults) > 0 {
			t.Fatalf("seed %d: %v\n%s", seed, faults, file)
		}
	}
}
