package generate

import (
	"strconv"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// A task's command tells the fake node how it fares. The word after it tells its template from all others.
const (
	CommandSucceeds = "succeeds"
	CommandFlaky    = "flaky"
	CommandFails    = "fails"
)

// Label is on one node only, with the value "yes". Every template takes Input and gives Output.
const (
	Label  = "special"
	Input  = "in"
	Output = "out"
)

// template adds a template that runs about size tasks, and returns its name.
func (b *builder) template(size int) string {
	t := spec.Template{Inputs: spec.Inputs{Parameters: []spec.Parameter{{Name: Input, Default: new(spec.Text("none"))}}}}
	switch {
	case size > 1 || b.Roll(10):
		b.group(&t, size)
	case b.Roll(b.Suspends):
		b.suspend(&t)
	default:
		b.task(&t)
	}
	// Locks and retries around a group multiply its cost, and mostly end in the same few cycles.
	rarer := random.Percent(min(size, 2))
	if b.Roll(b.Locks / rarer) {
		t.Synchronization = b.synchronization()
	}
	if t.Suspend == nil && b.Roll(b.Retries/rarer) {
		t.RetryStrategy = b.retryStrategy()
		if t.Synchronization != nil && b.Roll(25) {
			annotate(&t.Annotations, spec.AnnotationHoldLocks, random.Pick(b.Dice, "true", "false"))
		}
	}
	b.vary(&t)
	t.Name = "t" + strconv.Itoa(len(b.templates))
	b.templates = append(b.templates, t)
	return t.Name
}

func (b *builder) task(t *spec.Template) {
	command := CommandSucceeds
	if b.Roll(b.Failures) {
		command = random.Pick(b.Dice, CommandFlaky, CommandFlaky, CommandFails)
	}
	t.Container = &spec.Container{Command: []string{command, strconv.FormatUint(b.Uint64(), 36)}}
	b.mountClaims(t.Container)
	if b.Values > 0 {
		t.Container.Args = []string{"{{inputs.parameters." + Input + "}}", ParameterTag}
	}
	b.output(t, spec.ValueFrom{Path: "/tmp/out"})
	if b.Roll(b.Deadlines) {
		if b.Roll(50) {
			t.ActiveDeadlineSeconds = b.number(1, 4)
		} else {
			t.Timeout = b.seconds(1, 8)
		}
	}
	b.demands(t)
}

func (b *builder) suspend(t *spec.Template) {
	t.Suspend = &spec.Suspend{}
	if b.Roll(40) {
		t.Suspend.Duration = b.seconds(0, 6)
	}
	b.output(t, spec.ValueFrom{Supplied: &spec.Empty{}})
}

func (b *builder) output(t *spec.Template, from spec.ValueFrom) {
	if b.Values == 0 {
		return
	}
	from.Default = new(spec.Text(`["default"]`))
	output := spec.Parameter{Name: Output, ValueFrom: &from}
	if b.Roll(20) {
		output.GlobalName = "global"
	}
	t.Outputs.Parameters = []spec.Parameter{output}
}

func (b *builder) retryStrategy() *spec.RetryStrategy {
	r := &spec.RetryStrategy{
		Limit:       b.number(0, 2),
		RetryPolicy: random.Pick(b.Dice, "", "", spec.RetryAlways, spec.RetryAlways, spec.RetryOnError),
	}
	if b.Roll(65) {
		r.Backoff = &spec.Backoff{Duration: b.seconds(1, 5), Factor: random.Pick[spec.IntOrString](b.Dice, "", "2")}
		if b.Roll(b.Deadlines) {
			r.Backoff.MaxDuration = b.seconds(3, 15)
		}
	}
	return r
}

func (b *builder) number(low, high int) spec.IntOrString {
	return spec.IntOrString(strconv.Itoa(b.Between(low, high)))
}

func (b *builder) seconds(low, high int) string { return string(b.number(low, high)) + "s" }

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
		output.ArtifactGC = &spec.ArtifactGC{Strategy: random.Pick[spec.ArtifactGCStrategy](b.Dice, "Never", "OnWorkflowCompletion", "OnWorkflowDeletion")}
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
