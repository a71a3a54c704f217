package structs

import (
	"slices"
	"time"

	"github.com/weirflow/weir/spec"
)

// Task is all that a node needs to run a step. Tags and $(NAME) are already expanded.
type Task struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Name is Argo's pod name.
	Name    string
	Image   string
	Command []string
	Args    []string
	// Script, unless empty, is saved as an executable file whose path is added as the last argument.
	Script     string
	WorkingDir string
	// Env holds NAME=value entries, each name once.
	Env     []string
	Outputs []OutputFile
	// WantsResult asks for standard output in the report.
	WantsResult bool
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
	// Lease, unless zero, is how long the task may run after the sending of the last heartbeat that a leader confirmed.
	Lease  time.Duration
	Mounts []Mount

	// The next fields describe the task's own container. Limits are of CPU and memory; Devices are the indexes of the devices that it may use.
	VolumeMounts []VolumeMount
	Limits       Resources
	Devices      map[string][]int
	Security     *Security
	Pull         *Pull
	// Readiness is a probe whose named ports have been resolved. Without one, a container is ready once it has started.
	Readiness *spec.Probe

	// HostNetwork asks for the host's network. A node copies it to the Task of each container.
	HostNetwork bool

	// The remaining fields are set only on the allocation's own Task, not on the Tasks of its Containers.
	Volumes    []Volume
	Containers []Container
	// Set marks a containerSet, which has no container of its own. The member named main then has the inputs, the outputs and the result.
	Set bool
	// Request is set for an http template, which starts no process.
	Request *HTTPRequest
	// Daemon asks for a report when all containers are ready.
	Daemon bool
	// ProgressFile, if set, is where the task may append lines of N/M.
	ProgressFile string
	Inputs       []ArtifactInput
	Artifacts    []ArtifactOutput
	// Log, if set, is where the task's log is saved as an artifact. It has no Path.
	Log *ArtifactOutput
	// Secrets are the values of Secrets that are in the variables, files and headers of any of its containers, sorted and each once.
	// The node masks them in the log and in messages, as it does the credentials of artifacts and images.
	Secrets []string
}

// LongArgumentBytes is the length from which Linux refuses an argument or a variable. A node passes such an argument as @FILE.
const LongArgumentBytes = 128 << 10

// IsLongArgument reports whether Linux would refuse the argument or variable.
func IsLongArgument(word string) bool { return len(word) >= LongArgumentBytes }

// HasLongArgument reports whether the task's own command line, leaving out its other containers', has one.
func (t *Task) HasLongArgument() bool {
	return slices.ContainsFunc(t.Command, IsLongArgument) || slices.ContainsFunc(t.Args, IsLongArgument)
}

// MainContainer names the container whose files and output count.
const MainContainer = "main"

// ContainerRole says when a container runs.
type ContainerRole uint8

const (
	// ContainerInit runs to its end before all others, in order.
	ContainerInit ContainerRole = iota + 1
	// ContainerSidecar starts with the main container or the members, and is stopped when they have ended.
	ContainerSidecar
	// ContainerMember starts once those that it comes After have exited with 0, and fails without running if one has not.
	ContainerMember
)

// Container is a further container of a task. All share its volumes and its network.
type Container struct {
	Name  string
	Role  ContainerRole
	After []string
	// Tries, if above 1, is how often a member is run until it succeeds, with TryPause in between.
	Tries    int
	TryPause time.Duration
	// Mirrors gives the container the input artifacts at the same paths as the main container.
	Mirrors bool
	Task    *Task
}

// Volume is a folder that a task's containers may mount. With neither HostPath nor Claim it is empty, and goes with the task.
type Volume struct {
	Name string
	// HostPath works only on a node that allows it. HostPathType is Kubernetes' word for what must be there.
	HostPath, HostPathType string
	// Claim names a folder that the node keeps until a Cleanup names it. It is one safe file name.
	Claim string
	// IfMissing is set if earlier tasks have used the claim. A node that lacks the folder ends the task with this error, and makes none.
	// Nodes of the first release ignore it.
	IfMissing string `codec:",omitempty"`
	// Memory asks for an empty volume to be kept in memory, where it may hold SizeLimit bytes unless that is zero.
	// Nodes of the first release ignore both, as does any node that has no memory to offer.
	Memory    bool  `codec:",omitempty"`
	SizeLimit int64 `codec:",omitempty"`
}

// VolumeMount shows a volume, or a clean SubPath of it, at an absolute path.
type VolumeMount struct {
	Volume, Path, SubPath string
	ReadOnly              bool
}

// Security is a container's security context, merged over that of its pod.
type Security struct {
	spec.SecurityContext
	FSGroup *int64
	Groups  []int64
}

// Pull says how to get an image.
type Pull struct {
	// Policy is Always, IfNotPresent, Never, or empty for the default of the image's tag.
	Policy string
	// Configs are the contents of the imagePullSecrets, as in Docker's config.json.
	Configs []string
}

// HTTPRequest is the work of an http template.
type HTTPRequest struct {
	Method, URL string
	Headers     []spec.Header
	Body        []byte
	Timeout     time.Duration
	SkipVerify  bool
}

// Mount shows a task some files, read-only, which may hold secrets.
type Mount struct {
	// Path is absolute. It is the folder that holds the files, or the path of the only file if that has no Name.
	Path  string
	Files []MountedFile
}

type MountedFile struct {
	// Name is a clean path below the mount's, or empty.
	Name string
	Mode uint32
	Data string
}

// Bytes is the size of its script, files, command line and environment.
func (t *Task) Bytes() int {
	n := len(t.Script)
	for _, container := range t.Containers {
		n += container.Task.Bytes()
	}
	for _, input := range t.Inputs {
		for _, part := range input.Parts {
			n += part.Weight()
		}
	}
	if t.Request != nil {
		n += len(t.Request.Body)
	}
	for _, mount := range t.Mounts {
		for _, file := range mount.Files {
			n += len(file.Name) + len(file.Data)
		}
	}
	for _, list := range [][]string{t.Command, t.Args, t.Env} {
		for _, s := range list {
			n += len(s)
		}
	}
	return n
}

// SecretBytes is the size of Secrets, which repeat a part of what Bytes counts.
func (t *Task) SecretBytes() (n int) {
	for _, secret := range t.Secrets {
		n += len(secret)
	}
	return n
}

// OutputFile is a file, in the task's own view, whose content becomes an output parameter.
type OutputFile struct {
	Name string
	Path string
}

// SetMember is one container of a step that runs a containerSet. Argo shows it as a node of its own.
type SetMember struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name                  string
	After                 []string
	Phase                 Phase
	Message               string
	StartedAt, FinishedAt Time
}
