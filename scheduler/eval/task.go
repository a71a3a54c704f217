package eval

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/program"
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

// Needs renders a pod step's demand and timeouts.
func (c *Context) Needs(s *structs.Step) (Needs, error) {
	template := c.Template(s)
	f := fields{scope: c.bodyScope(s)}
	needs := Needs{
		Timeout:        f.duration("timeout", template.Timeout, spec.ParseUnitDuration),
		PendingTimeout: f.duration("pendingTimeout", template.PendingTimeout, spec.ParseDuration),
		ActiveFor:      Seconds(f.count("activeDeadlineSeconds", template.ActiveDeadlineSeconds, 0)),
	}
	if !c.stubbed(s) {
		needs.Demand = f.demand()
	}
	return needs, f.err
}

// Seconds converts without overflow.
func Seconds(n int64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(time.Second))) * time.Second
}

// patches returns the workflow's podSpecPatch and then the template's.
func (f *fields) patches() []*spec.PodPatch {
	var patches []*spec.PodPatch
	for _, source := range []string{f.Program.Spec.PodSpecPatch, f.Template(f.body).PodSpecPatch} {
		if text := f.text("podSpecPatch", source); text != "" {
			patch, err := manifest.ParsePodPatch(text)
			f.fail("podSpecPatch", err)
			if err == nil {
				patches = append(patches, patch)
			}
		}
	}
	return patches
}

// Task renders all that a node needs to run a pod step. The step already names its allocation and node, and its claims are bound.
func (c *Context) Task(s *structs.Step, devices map[string][]int) (*structs.Task, error) {
	template := c.Template(s)
	f := fields{scope: c.bodyScope(s)}
	task := &structs.Task{Name: c.podName(s), WantsResult: s.WantsResult, Grace: limits.DefaultGrace, Lease: f.lease()}
	task.Daemon = template.HTTP == nil && template.IsDaemon()
	switch {
	case template.HTTP != nil:
		task.Request = f.request(true)
	case c.stubbed(s):
		task.Image = template.Script.Image
		task.Artifacts, task.Log = f.saves(), f.logSave()
	default:
		task.Set = template.ContainerSet != nil
		task.ProgressFile = c.progressFile(template)
		f.pod().addContainers(task, devices)
		task.Inputs, task.Artifacts, task.Log = f.loads(), f.saves(), f.logSave()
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
	slices.Sort(f.secrets)
	task.Secrets = slices.Compact(f.secrets)
	return task, cmp.Or(limits.TaskBytes.Check("the task", task.Bytes()), limits.TaskBytes.Check("the size of the task's Secrets", task.SecretBytes()))
}

// addContainers renders the main container into the task itself, and each other one into a task of its own within it.
func (f *pod) addContainers(task *structs.Task, devices map[string][]int) {
	for _, patch := range f.patches {
		if seconds := patch.TerminationGracePeriodSeconds; seconds != nil {
			f.fail("podSpecPatch", spec.CheckGrace(*seconds))
			task.Grace = Seconds(*seconds)
		}
	}
	task.HostNetwork = f.hostNetwork(f.patches)
	taken := map[string]int{}
	for _, c := range f.all {
		own := task
		if c.role != 0 {
			own = &structs.Task{Name: task.Name, Grace: task.Grace}
			further := structs.Container{Name: c.name, Role: c.role, After: c.after, Mirrors: c.mirrors, Task: own}
			if c.role == structs.ContainerMember {
				further.Tries, further.TryPause = f.memberRetries(f.Template(f.body).ContainerSet.RetryStrategy)
			}
			task.Containers = append(task.Containers, further)
		}
		reserved, ceilings := f.resources(c, f.patches)
		own.Limits = ceilings
		own.Devices = assignDevices(c, reserved, devices, taken)
		env := f.environment(c, own.Devices, task.ProgressFile)
		own.Image, own.WorkingDir = f.text("image", c.Image), f.text("workingDir", c.WorkingDir)
		own.Command, own.Args, own.Env = f.words("command", c.Command, env), f.words("args", c.Args, env), env.list()
		own.Security, own.Pull = f.security(c), f.imagePull(c)
		if task.Daemon {
			own.Readiness = f.readiness(c)
		}
		f.mount(task, own, c, env)
		if c.role != 0 {
			f.fail("container "+c.name, limits.TaskBytes.Check("the task", task.Bytes()))
		}
	}
}

// hostNetwork reports whether the workflow, or the last patch that has a say, asks for the host's network.
func (c *Context) hostNetwork(patches []*spec.PodPatch) bool {
	wanted := c.Program.Spec.HostNetwork
	for _, patch := range patches {
		wanted = cmp.Or(patch.HostNetwork, wanted)
	}
	return wanted != nil && *wanted
}

// memberRetries returns how often a member of a containerSet is retried, and the pause between attempts.
func (f *fields) memberRetries(strategy *spec.SetRetryStrategy) (int, time.Duration) {
	if strategy == nil {
		return 0, 0
	}
	return int(f.count("retries", strategy.Retries, 0)), f.duration("retryStrategy.duration", strategy.Duration, spec.ParseDuration)
}

// Argo's names for a task's own progress.
const (
	progressVariable   = "ARGO_PROGRESS_FILE"
	progressPath       = "/var/run/argo/progress"
	progressAnnotation = "workflows.argoproj.io/progress"
)

// progressFile returns Argo's path for a template that mentions it or has the annotation.
// For any other it returns "", and the node picks a path that needs no mount.
func (c *Context) progressFile(template *program.Template) string {
	wanted, _ := c.progress.get(template.Key, func() (bool, int, error) {
		for text := range template.Strings {
			if text == progressAnnotation || strings.Contains(text, progressVariable) || strings.Contains(text, progressPath) {
				return true, 0, nil
			}
		}
		return c.Program.Spec.PodMetadata.Annotations[progressAnnotation] != "", 0, nil
	})
	if wanted {
		return progressPath
	}
	return ""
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

// lease returns the template's lease, or else the workflow's. podMetadata counts too, since it would be unsafe to overlook a lease.
func (f *fields) lease() time.Duration {
	const key = spec.AnnotationLease
	text := cmp.Or(f.Template(f.body).Setting(key, f.Program.Spec.PodMetadata.Annotations), f.Draft.Spec(f.Header.ID).Annotations[key])
	return f.duration(key, text, spec.ParseLease)
}

// words renders a command or its arguments, and expands $(NAME) in them.
func (f *fields) words(field string, texts []string, env *environment) []string {
	var words []string
	size := 0
	for i, text := range texts {
		word, err := env.expand(f.text(field, text))
		size += len(word)
		if err == nil {
			err = limits.TaskBytes.Check("the task", size)
		}
		if err != nil {
			f.fail(fmt.Sprintf("%s[%d]", field, i), err)
		}
		words = append(words, word)
	}
	return words
}
