package eval

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Needs is what must be known of a task before it has a node.
type Needs struct {
	// Demand is rendered and valid. What it does not ask for is nil, so equal demands have equal JSON.
	Demand structs.Demand
	// Timeout and PendingTimeout count from the step's creation, ActiveFor from the task's start. Zero is unset.
	Timeout, PendingTimeout, ActiveFor time.Duration
}

// Needs renders a pod step's placement and clocks.
func (c *Context) Needs(s *structs.Step) (Needs, error) {
	template := c.Template(s)
	f := fields{scope: c.bodyScope(s)}
	needs := Needs{
		Demand:         f.demand(),
		Timeout:        f.duration("timeout", template.Timeout, spec.ParseUnitDuration),
		PendingTimeout: f.duration("pendingTimeout", template.PendingTimeout, spec.ParseDuration),
		ActiveFor:      Seconds(f.count("activeDeadlineSeconds", template.ActiveDeadlineSeconds, 0)),
	}
	return needs, f.err
}

// Seconds converts without overflow.
func Seconds(n int64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(time.Second))) * time.Second
}

// patches are the workflow's podSpecPatch and then the template's.
func (f *fields) patches() []*spec.PodPatch {
	var patches []*spec.PodPatch
	for _, source := range []string{f.Program.Spec.PodSpecPatch, f.Template(f.body).PodSpecPatch} {
		if text := f.text("podSpecPatch", source); text != "" {
			patch, err := manifest.ParsePodPatch(text)
			if f.fail("podSpecPatch", err); err == nil {
				patches = append(patches, patch)
			}
		}
	}
	return patches
}

// Task renders all that a node needs to run a pod step. The step already names its allocation and node.
func (c *Context) Task(s *structs.Step, devices map[string][]int) (*structs.Task, error) {
	template := c.Template(s)
	main := template.Main()
	f := fields{scope: c.bodyScope(s)}
	env := f.environment(main, devices)
	task := &structs.Task{
		Name:        c.podName(s),
		Image:       f.text("image", main.Image),
		Command:     f.words("command", main.Command, env),
		Args:        f.words("args", main.Args, env),
		WorkingDir:  f.text("workingDir", main.WorkingDir),
		Env:         env.list(),
		WantsResult: s.WantsResult,
		Grace:       limits.DefaultGrace,
		Lease:       f.lease(),
		Mounts:      f.mounts(main),
	}
	if template.Script != nil {
		task.Script = f.text("source", template.Script.Source)
	}
	for _, output := range template.Outputs.Parameters {
		if from := output.ValueFrom; from != nil && from.Path != "" {
			task.Outputs = append(task.Outputs, structs.OutputFile{Name: output.Name, Path: f.text("output path", from.Path)})
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	return task, limits.TaskBytes.Check("the task", task.Bytes())
}

// CommandName names a task's program for a message. $(NAME) stays as written, since its value may be a secret.
func (c *Context) CommandName(s *structs.Step) string {
	command := c.Template(s).Main().Command
	if len(command) == 0 {
		return "the script"
	}
	name, err := c.bodyScope(s).render(command[0])
	if err != nil {
		name = command[0]
	}
	return fmt.Sprintf("%.200q", name)
}

// lease is the template's, or else the workflow's. podMetadata counts too, since a lease that is overlooked is unsafe.
func (f *fields) lease() time.Duration {
	const key = spec.AnnotationLease
	text := cmp.Or(f.Template(f.body).Setting(key, f.Program.Spec.PodMetadata.Annotations), f.Draft.Spec(f.Header.ID).Annotations[key])
	return f.duration(key, text, spec.ParseLease)
}

func (f *fields) words(field string, texts []string, env *environment) []string {
	var words []string
	size := 0
	for i, text := range texts {
		word, err := env.expand(f.text(field, text))
		if size += len(word); err == nil {
			err = limits.TaskBytes.Check("the task", size)
		}
		if err != nil {
			f.fail(fmt.Sprintf("%s[%d]", field, i), err)
		}
		words = append(words, word)
	}
	return words
}
