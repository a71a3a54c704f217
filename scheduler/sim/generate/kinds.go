package generate

import (
	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec"
)

// vary gives a finished template artifacts or a cache, and may make a plain task a request, a set or a daemon.
func (b *builder) vary(t *spec.Template) {
	if b.Artifacts > 0 {
		b.artifacts(t)
	}
	if t.Suspend == nil && b.Roll(b.Kinds/4) {
		// Templates of any shape share the few keys, so a hit may lack an output.
		t.Memoize = &spec.Memoize{Key: "k" + string(b.number(0, 5)), MaxAge: b.seconds(1, 30), Cache: &spec.Cache{ConfigMap: &spec.KeyRef{Name: "cache"}}}
	}
	if t.Container == nil || !b.Roll(b.Kinds) {
		return
	}
	switch main := *t.Container; {
	case b.Roll(40):
		t.Daemon = new(true)
	case b.Roll(50) && b.Values == 0 && b.Artifacts == 0:
		t.Container, t.HTTP, t.ActiveDeadlineSeconds = nil, &spec.HTTP{URL: "http://127.0.0.1/" + main.Command[1] + "/" + main.Command[0]}, ""
	default:
		main.Name = spec.MainContainer
		after := spec.SetMember{Container: spec.Container{Name: "after", Image: main.Image, Command: main.Command}, Dependencies: []string{main.Name}}
		t.Container, t.ContainerSet = nil, &spec.ContainerSet{Containers: []spec.SetMember{{Container: main}, after}}
		t.ContainerSet.VolumeMounts = []spec.VolumeMount{{Name: "work", MountPath: "/tmp"}}
		t.Volumes = []spec.Volume{{Name: "work", EmptyDir: &spec.EmptyDir{}}}
	}
}

// artifacts lets a template take Input and give Output. Both are optional, so that no call has to pass one.
func (b *builder) artifacts(t *spec.Template) {
	input, output := spec.Artifact{Name: Input, Optional: true}, spec.Artifact{Name: Output, Optional: true}
	switch {
	case t.Container != nil:
		input.Path, output.Path = "/tmp/input", "/tmp/output"
		output.ArtifactGC = &spec.ArtifactGC{Strategy: dice.Pick[spec.ArtifactGCStrategy](b.Dice, "Never", "OnWorkflowCompletion", "OnWorkflowDeletion")}
		if output.ArtifactGC.Strategy != "Never" && b.Roll(40) {
			output.S3 = &spec.S3Artifact{Key: "key" + string(b.number(0, 2))}
		}
	case t.DAG != nil:
		output.From = "{{tasks." + CallNames[0] + ".outputs.artifacts." + Output + "}}"
	case t.Steps != nil:
		output.From = "{{steps." + CallNames[0] + ".outputs.artifacts." + Output + "}}"
	default:
		output.From = "{{inputs.artifacts." + Input + "}}"
	}
	if b.Roll(20) {
		output.GlobalName = "global"
	}
	t.Inputs.Artifacts, t.Outputs.Artifacts = []spec.Artifact{input}, []spec.Artifact{output}
}
