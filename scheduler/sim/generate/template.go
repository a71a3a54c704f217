package generate

import (
	"strconv"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// The first word of a task's command tells the fake node how the task ends. The second word is unique to its template.
const (
	CommandSucceeds = "succeeds"
	CommandFlaky    = "flaky"
	CommandFails    = "fails"
)

// Label is a label that only the first node has, with the value "yes". Every template has the input Input and the output Output.
const (
	Label  = "special"
	Input  = "in"
	Output = "out"
)

// Large is a variable that a few tasks have. It holds the LargeText of their command's second word, and then their name.
// In a few others it comes from the Secret, whose one key is Large and whose value is the LargeText of its own name.
const Large, Secret = "LARGE", "secret"

// LargeText is long enough to be stored once for all tasks of a template.
func LargeText(word string) string { return strings.Repeat("-", structs.SharedBytes) + word }

// template adds a template that runs about size tasks, and returns its name.
func (b *builder) template(size int) string {
	t := spec.Template{Inputs: spec.Inputs{Parameters: []spec.Parameter{{Name: Input, Default: new(spec.Text("none"))}}}}
	switch {
	case size > 1 || b.Chance(10):
		b.makeGroup(&t, size)
	case b.Chance(b.Suspends):
		b.makeSuspend(&t)
	default:
		b.makeTask(&t)
	}
	// Groups get locks and retries half as often, since those multiply a group's cost and mostly end in the same few lock cycles.
	rarer := random.Percent(min(size, 2))
	if b.Chance(b.Locks / rarer) {
		t.Synchronization = b.synchronization()
	}
	if t.Suspend == nil && b.Chance(b.Retries/rarer) {
		t.RetryStrategy = b.retryStrategy()
		if t.Synchronization != nil && b.Chance(25) {
			annotate(&t.Annotations, spec.AnnotationHoldLocks, random.Pick(b.Source, "true", "false"))
		}
	}
	b.varyKind(&t)
	t.Name = "t" + strconv.Itoa(len(b.templates))
	b.templates = append(b.templates, t)
	return t.Name
}

// makeTask makes t a container template.
func (b *builder) makeTask(t *spec.Template) {
	command := CommandSucceeds
	if b.Chance(b.Failures) {
		command = random.Pick(b.Source, CommandFlaky, CommandFlaky, CommandFails)
	}
	t.Container = &spec.Container{Command: []string{command, strconv.FormatUint(b.Uint64(), 36)}}
	if word := t.Container.Command[1]; strings.HasSuffix(word, "0") {
		t.Container.Env = []spec.EnvVar{{Name: Large, Value: LargeText(word) + "{{pod.name}}"}}
	} else if strings.HasSuffix(word, "1") {
		t.Container.Env = []spec.EnvVar{{Name: Large, ValueFrom: &spec.EnvSource{SecretKeyRef: &spec.KeyRef{Name: Secret, Key: Large}}}}
	}
	b.mountClaims(t.Container)
	if b.Values > 0 {
		t.Container.Args = []string{"{{inputs.parameters." + Input + "}}", ParameterTag}
	}
	b.addOutput(t, spec.ValueFrom{Path: "/tmp/out"})
	if b.Chance(b.Deadlines) {
		if b.Chance(50) {
			t.ActiveDeadlineSeconds = b.number(1, 4)
		} else {
			t.Timeout = b.seconds(1, 8)
		}
	}
	b.addDemands(t)
}

// makeSuspend makes t a suspend template, which waits for a person or for a duration.
func (b *builder) makeSuspend(t *spec.Template) {
	t.Suspend = &spec.Suspend{}
	if b.Chance(40) {
		t.Suspend.Duration = b.seconds(0, 6)
	}
	b.addOutput(t, spec.ValueFrom{Supplied: &spec.Empty{}})
}

// addOutput gives t the parameter Output, if the seed passes values between steps.
func (b *builder) addOutput(t *spec.Template, from spec.ValueFrom) {
	if b.Values == 0 {
		return
	}
	from.Default = new(spec.Text(`["default"]`))
	output := spec.Parameter{Name: Output, ValueFrom: &from}
	if b.Chance(20) {
		output.GlobalName = "global"
	}
	t.Outputs.Parameters = []spec.Parameter{output}
}

func (b *builder) retryStrategy() *spec.RetryStrategy {
	r := &spec.RetryStrategy{
		Limit:       b.number(0, 2),
		RetryPolicy: random.Pick(b.Source, "", "", spec.RetryAlways, spec.RetryAlways, spec.RetryOnError),
	}
	if b.Chance(30) {
		r.Affinity = &spec.RetryAffinity{NodeAntiAffinity: &spec.Empty{}}
	}
	if b.Chance(65) {
		r.Backoff = &spec.Backoff{Duration: b.seconds(1, 5), Factor: random.Pick[spec.IntOrString](b.Source, "", "2")}
		if b.Chance(b.Deadlines) {
			r.Backoff.MaxDuration = b.seconds(3, 15)
		}
	}
	return r
}

func (b *builder) number(low, high int) spec.IntOrString {
	return spec.IntOrString(strconv.Itoa(b.Between(low, high)))
}

func (b *builder) seconds(low, high int) string { return string(b.number(low, high)) + "s" }

// Cache is the ConfigMap in which templates are memoized.
const Cache = "cache"

// varyKind may give a complete template artifacts or a cache, and may turn a container into a daemon, an HTTP request or a container set.
func (b *builder) varyKind(t *spec.Template) {
	if b.Artifacts > 0 {
		b.addArtifacts(t)
	}
	if t.Suspend == nil && b.Chance(b.Kinds/4) {
		// All templates share a few cache keys, so a hit may lack an output.
		t.Memoize = &spec.Memoize{Key: "k" + string(b.number(0, 5)), MaxAge: b.seconds(1, 30), Cache: &spec.Cache{ConfigMap: &spec.KeyRef{Name: Cache}}}
	}
	if t.Container == nil || !b.Chance(b.Kinds) {
		return
	}
	switch main := *t.Container; {
	case b.Chance(40 + b.Values/4):
		t.Daemon = new(true)
		if b.Chance(50) {
			t.Container.Ports = []spec.ContainerPort{{ContainerPort: int32(b.Between(80, 81))}}
		}
	case b.Chance(50) && b.Values == 0 && b.Artifacts == 0:
		t.Container, t.HTTP, t.ActiveDeadlineSeconds = nil, &spec.HTTP{URL: "http://127.0.0.1/" + main.Command[1] + "/" + main.Command[0]}, ""
	default:
		main.Name = spec.MainContainer
		after := spec.SetMember{Container: spec.Container{Name: "after", Image: main.Image, Command: main.Command}, Dependencies: []string{main.Name}}
		t.Container, t.ContainerSet = nil, &spec.ContainerSet{Containers: []spec.SetMember{{Container: main}, after}}
		t.ContainerSet.VolumeMounts = []spec.VolumeMount{{Name: "work", MountPath: "/tmp"}}
		t.Volumes = []spec.Volume{{Name: "work", EmptyDir: &spec.EmptyDir{}}}
	}
}

// addArtifacts gives t the artifacts Input and Output. Both are optional, so that no call has to pass one.
func (b *builder) addArtifacts(t *spec.Template) {
	input, output := spec.Artifact{Name: Input, Optional: true}, spec.Artifact{Name: Output, Optional: true}
	switch {
	case t.Container != nil:
		input.Path, output.Path = "/tmp/input", "/tmp/output"
		output.ArtifactGC = &spec.ArtifactGC{Strategy: random.Pick[spec.ArtifactGCStrategy](b.Source, "Never", "OnWorkflowCompletion", "OnWorkflowDeletion")}
		if b.Chance(40) {
			output.S3 = &spec.S3Artifact{Key: "key" + string(b.number(0, 2))}
		}
	case t.DAG != nil:
		output.From = "{{tasks." + CallNames[0] + ".outputs.artifacts." + Output + "}}"
	case t.Steps != nil:
		output.From = "{{steps." + CallNames[0] + ".outputs.artifacts." + Output + "}}"
	default:
		output.From = "{{inputs.artifacts." + Input + "}}"
	}
	if b.Chance(20) {
		output.GlobalName = "global"
	}
	t.Inputs.Artifacts, t.Outputs.Artifacts = []spec.Artifact{input}, []spec.Artifact{output}
}
