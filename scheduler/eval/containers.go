package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// container is one of a template's containers, under its rendered name. role is zero for the main container of a container or script template.
type container struct {
	*spec.Container
	name    string
	role    structs.ContainerRole
	after   []string           // the members of its set that must succeed first
	mounts  []spec.VolumeMount // its own, and those that it inherits from its set or mirrors
	mirrors bool               // mirrorVolumeMounts: it also gets the main container's mounts
}

// containers lists all of the template's containers, the main one first.
func (f *fields) containers() (all []container) {
	template := f.Template(f.body)
	var mirrored []spec.VolumeMount
	if main := template.Main(); main != nil {
		all = append(all, container{Container: main, name: spec.MainContainer, mounts: main.VolumeMounts})
		mirrored = main.VolumeMounts
	}
	if set := template.ContainerSet; set != nil {
		mirrored = set.VolumeMounts
		for i := range set.Containers {
			member := &set.Containers[i]
			c := container{Container: &member.Container, name: f.text("name", member.Name), role: structs.ContainerMember,
				after: rendered(f, "dependencies", member.Dependencies), mounts: slices.Concat(set.VolumeMounts, member.VolumeMounts)}
			all = append(all, c)
			if c.name == spec.MainContainer {
				mirrored = c.mounts
			}
		}
	}
	add := func(list []spec.UserContainer, role structs.ContainerRole) {
		for i := range list {
			c := container{Container: &list[i].Container, name: f.text("name", list[i].Name), role: role, mounts: list[i].VolumeMounts}
			if mirror := list[i].MirrorVolumeMounts; mirror != nil && *mirror {
				c.mirrors = true
				c.mounts = slices.Concat(c.mounts, slices.DeleteFunc(slices.Clone(mirrored), func(m spec.VolumeMount) bool {
					return slices.ContainsFunc(list[i].VolumeMounts, func(own spec.VolumeMount) bool { return own.Path() == m.Path() })
				}))
			}
			all = append(all, c)
		}
	}
	if template.HTTP == nil {
		add(template.InitContainers, structs.ContainerInit)
		add(template.Sidecars, structs.ContainerSidecar)
	}
	for i, c := range all {
		if c.name == "" || slices.ContainsFunc(all[:i], func(other container) bool { return other.name == c.name }) {
			f.fail("containers", fmt.Errorf("each needs a name of its own, which %q is not", c.name))
		}
	}
	return all
}

// Members lists the containers of a step's containerSet, if it runs one.
func (c *Context) Members(s *structs.Step) (members []structs.SetMember, _ error) {
	if c.Template(s).ContainerSet == nil {
		return nil, nil
	}
	f := fields{scope: c.bodyScope(s)}
	for _, member := range f.containers() {
		if member.role == structs.ContainerMember {
			members = append(members, structs.SetMember{Name: member.name, After: member.after, Phase: structs.PhasePending})
		}
	}
	return members, f.err
}

// patchesOf returns the parts of the patches that name the container.
func (c container) patchesOf(patches []*spec.PodPatch) (own []spec.ContainerPatch) {
	for _, patch := range patches {
		list := patch.Containers
		if c.role == structs.ContainerInit {
			list = patch.InitContainers
		}
		for _, p := range list {
			if p.Name == c.name {
				own = append(own, p)
			}
		}
	}
	return own
}

// resources returns what a container reserves, and its limits on CPU and memory.
func (f *fields) resources(c container, patches []*spec.PodPatch) (reserved, ceilings structs.Resources) {
	if len(c.Resources.Requests)+len(c.Resources.Limits)+len(patches) == 0 {
		return nil, nil
	}
	requests, caps := f.quantities(c.Resources.Requests), f.quantities(c.Resources.Limits)
	for _, patch := range c.patchesOf(patches) {
		maps.Copy(requests, patch.Resources.Requests)
		maps.Copy(caps, patch.Resources.Limits)
	}
	reserved = f.reserved(requests, caps)
	maps.DeleteFunc(caps, func(name string, _ spec.Quantity) bool {
		return name != structs.ResourceCPU && name != structs.ResourceMemory
	})
	return reserved, f.reserved(nil, caps)
}

// totalResources returns what the containers reserve together.
// Init containers run one at a time before the others, so only the largest counts, and only if it needs more than the others together.
func (f *fields) totalResources(patches []*spec.PodPatch) (total structs.Resources) {
	var largest structs.Resources
	for _, c := range f.containers() {
		reserved, _ := f.resources(c, patches)
		if c.role == structs.ContainerInit {
			largest = maxResources(largest, reserved)
		} else if reserved != nil {
			for name, amount := range reserved {
				if amount+total[name] < 0 {
					f.fail("resources", errors.New("the containers together ask for more than can be counted"))
				}
			}
			total = total.Plus(reserved, 1)
		}
	}
	return maxResources(total, largest)
}

// maxResources returns the larger amount of each resource. It may change a.
func maxResources(a, b structs.Resources) structs.Resources {
	if a == nil {
		return b
	}
	for name, amount := range b {
		a[name] = max(a[name], amount)
	}
	return a
}

// assignDevices gives a container its part of the allocation's devices.
// taken counts the devices given so far to containers that run at the same time.
func assignDevices(c container, reserved structs.Resources, devices map[string][]int, taken map[string]int) map[string][]int {
	if len(devices) == 0 {
		return nil
	}
	own := map[string][]int{}
	for _, name := range reserved.Devices() {
		free := devices[name]
		if c.role != structs.ContainerInit {
			free = free[min(taken[name], len(free)):]
			taken[name] += int(reserved[name])
		}
		own[name] = free[:min(int(reserved[name]), len(free))]
	}
	return own
}

// security returns a container's security context. Unset fields come from the template's, or else from the workflow's.
func (f *fields) security(c container) *structs.Security {
	pod := cmp.Or(f.Template(f.body).SecurityContext, f.Program.Spec.SecurityContext)
	if pod == nil && c.SecurityContext == nil {
		return nil
	}
	var s structs.Security
	if c.SecurityContext != nil {
		s.SecurityContext = *c.SecurityContext
	}
	if pod != nil {
		s.RunAsUser, s.RunAsGroup = cmp.Or(s.RunAsUser, pod.RunAsUser), cmp.Or(s.RunAsGroup, pod.RunAsGroup)
		s.RunAsNonRoot = cmp.Or(s.RunAsNonRoot, pod.RunAsNonRoot)
		s.SeccompProfile, s.AppArmorProfile = cmp.Or(s.SeccompProfile, pod.SeccompProfile), cmp.Or(s.AppArmorProfile, pod.AppArmorProfile)
		s.FSGroup, s.Groups = pod.FSGroup, pod.SupplementalGroups
	}
	return new(rendered(f, "securityContext", s))
}

// imagePull returns the policy and the credentials for pulling a container's image.
// Like Kubernetes it skips a Secret that does not exist, since the image may need none.
func (f *fields) imagePull(c container) *structs.Pull {
	secrets := f.Program.Spec.ImagePullSecrets
	if c.Image == "" || (c.ImagePullPolicy == "" && len(secrets) == 0) {
		return nil
	}
	pull := &structs.Pull{Policy: f.text("imagePullPolicy", c.ImagePullPolicy)}
	for _, ref := range secrets {
		secret, err := f.object(spec.KindSecret, ref.Name)
		if isOptionalAndAbsent(err, true) {
			continue
		}
		if config, ok := structs.DockerConfig(secret.data); ok {
			pull.Configs = append(pull.Configs, config)
		} else {
			f.fail("imagePullSecrets", cmp.Or(err, fmt.Errorf("the Secret %s has no key .dockerconfigjson", secret.name)))
		}
	}
	return pull
}

// readiness renders a container's probe, and replaces the name of a port by its number.
func (f *fields) readiness(c container) *spec.Probe {
	const field = "readinessProbe"
	probe := rendered(f, field, c.ReadinessProbe)
	resolvePort := func(port *spec.IntOrString) {
		if i := slices.IndexFunc(c.Ports, func(p spec.ContainerPort) bool { return p.Name == string(*port) }); i >= 0 {
			*port = spec.IntOrString(strconv.Itoa(int(c.Ports[i].ContainerPort)))
		}
		if n, err := port.Int(); err != nil || n < 1 || n > 65535 {
			f.fail(field, fmt.Errorf("%.80q is neither the number nor the name of a port", *port))
		}
	}
	if probe != nil && probe.HTTPGet != nil {
		resolvePort(&probe.HTTPGet.Port)
	}
	if probe != nil && probe.TCPSocket != nil {
		resolvePort(&probe.TCPSocket.Port)
	}
	return probe
}
