package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// environment is a task's variables in the order in which they were first set.
type environment struct {
	names  []string
	values map[string]string
	bytes  int
	// fixed are the names that the user cannot override.
	fixed []string
}

func (e *environment) set(name, value string) {
	if _, ok := e.values[name]; !ok {
		e.names = append(e.names, name)
	}
	e.values[name] = value
	e.bytes += len(name) + len(value)
}

func (e *environment) setFixed(name, value string) {
	e.set(name, value)
	e.fixed = append(e.fixed, name)
}

// add sets a variable of the user's.
func (e *environment) add(name, value string) error {
	if strings.ContainsRune(value, 0) {
		return fmt.Errorf("the value of %s holds a NUL, which a variable cannot: mount it as a file", name)
	}
	if !slices.Contains(e.fixed, name) {
		e.set(name, value)
	}
	return limits.TaskBytes.Check("the task", e.bytes)
}

func (e *environment) list() []string {
	list := make([]string, len(e.names))
	for i, name := range e.names {
		list[i] = name + "=" + e.values[name]
	}
	return list
}

// expand replaces $(NAME) as Kubernetes does: an unknown name stays, and $$ gives $.
func (e *environment) expand(text string) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	var out strings.Builder
	// closed stays false once no ")" is left, so that the rest is not searched again for each "$(".
	for closed := true; ; {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		piece := "$"
		text = strings.TrimPrefix(rest, "$")
		if closed && strings.HasPrefix(rest, "(") {
			var name, after string
			name, after, closed = strings.Cut(rest[1:], ")")
			if closed {
				value, known := e.values[name]
				piece, text = value, after
				if !known {
					piece = "$(" + name + ")"
				}
			}
		}
		if err := limits.TaskBytes.Check("the task", out.Len()+len(piece)); err != nil {
			return "", err
		}
		out.WriteString(piece)
	}
}

// environment returns a container's variables. Each source overrides the one before: Argo's and Weir's own, envFrom, env, and the patches' env.
func (f *pod) environment(c container, devices map[string][]int, progress string) *environment {
	s := f.body
	env := &environment{values: map[string]string{}}
	env.set("ARGO_NODE_ID", structs.ArgoID(f.Header.Name, s.Path))
	env.set("ARGO_WORKFLOW_NAME", f.Header.Name)
	env.set("ARGO_CONTAINER_NAME", c.name)
	env.set("ARGO_DEADLINE", f.deadline().Std().Format(time.RFC3339))
	env.set("ARGO_INCLUDE_SCRIPT_OUTPUT", strconv.FormatBool(s.WantsResult))
	if progress != "" {
		env.set(progressVariable, progress)
	}
	env.set("WEIR_FENCING_TOKEN", s.Allocation.String())
	env.setDevices(f.Draft.Node(s.Node), devices)

	for _, from := range c.EnvFrom {
		f.setFromObject(env, from)
	}
	for _, variable := range c.Env {
		variable.Name, variable.Value = f.text("env", variable.Name), f.text("env "+variable.Name, variable.Value)
		f.setVariable(env, variable, c)
	}
	for _, patch := range c.patchesOf(f.patches) {
		for _, variable := range patch.Env {
			f.setVariable(env, variable, c)
		}
	}
	return env
}

// deadline returns the earliest deadline that is known to apply to the task.
func (f *fields) deadline() structs.Time {
	deadline := structs.Earliest(f.body.Deadline, f.step(structs.TopSeq).Deadline)
	if f.body.ActiveFor > 0 {
		deadline = structs.Earliest(deadline, f.Now.Add(f.body.ActiveFor))
	}
	return deadline
}

func (f *fields) setFromObject(env *environment, from spec.EnvFrom) {
	kind, ref := spec.KindConfigMap, from.ConfigMapRef
	if from.SecretRef != nil {
		kind, ref = spec.KindSecret, from.SecretRef
	}
	if ref == nil || f.err != nil {
		return
	}
	o, err := f.object(kind, ref.Name)
	if isOptionalAndAbsent(err, ref.Optional) {
		return
	}
	f.fail("envFrom", err)
	prefix := f.text("envFrom", from.Prefix)
	for _, key := range slices.Sorted(maps.Keys(o.data)) {
		if f.err == nil {
			f.fail("envFrom", env.add(prefix+key, o.data[key]))
			f.noteEntry(o, o.data[key])
		}
		if kind == spec.KindSecret {
			f.secrets = append(f.secrets, o.data[key])
		}
	}
}

func (f *pod) setVariable(env *environment, variable spec.EnvVar, c container) {
	if f.err != nil {
		return
	}
	var value string
	var err error
	switch from := variable.ValueFrom; {
	case from == nil:
		value, err = env.expand(variable.Value)
	case from.ConfigMapKeyRef != nil:
		_, value, err = f.objectEntry(spec.KindConfigMap, from.ConfigMapKeyRef)
		if isOptionalAndAbsent(err, from.ConfigMapKeyRef.Optional) {
			return
		}
	case from.SecretKeyRef != nil:
		_, value, err = f.objectEntry(spec.KindSecret, from.SecretKeyRef)
		if isOptionalAndAbsent(err, from.SecretKeyRef.Optional) {
			return
		}
		f.secrets = append(f.secrets, value)
	case from.FieldRef != nil:
		value, err = f.field(f.text("fieldPath", from.FieldRef.FieldPath))
	case from.ResourceFieldRef != nil:
		value, err = f.resourceValue(rendered(f.fields, "resourceFieldRef", *from.ResourceFieldRef), c)
	default:
		err = errors.New("its valueFrom names no source")
	}
	f.fail("env "+variable.Name, cmp.Or(err, env.add(variable.Name, value)))
}

const (
	nvidiaGPU     = "nvidia.com/gpu"
	cudaVariable  = "CUDA_VISIBLE_DEVICES"
	imageVariable = "NVIDIA_VISIBLE_DEVICES"
)

var variableSpelling = strings.NewReplacer(".", "_", "/", "_", "-", "_")

// setDevices tells a task its devices. The task cannot override these variables, since other values would name another task's devices.
func (e *environment) setDevices(node *structs.Node, devices map[string][]int) {
	if node != nil && node.Capacity[nvidiaGPU] > 0 {
		e.set(cudaVariable, "")
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		var indexes []string
		for _, index := range devices[name] {
			indexes = append(indexes, strconv.Itoa(index))
		}
		list := strings.Join(indexes, ",")
		e.setFixed("WEIR_DEVICES_"+strings.ToUpper(variableSpelling.Replace(name)), list)
		if name == nvidiaGPU {
			e.setFixed(cudaVariable, list)
			e.setFixed(imageVariable, list)
		}
	}
}
