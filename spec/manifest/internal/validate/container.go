package validate

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/support"
)

// checkContainers checks each container of a template by itself.
func checkContainers(t *spec.Template, at position) {
	if t.Container != nil {
		checkContainer(t.Container, at.Field("container"))
	}
	if t.Script != nil {
		checkContainer(&t.Script.Container, at.Field("script"))
	}
	unique := newNameSet("container", stepForm)
	if t.Main() != nil { // no other container may take the main one's name
		unique.lines[spec.MainContainer] = at.Field(string(t.Body())).Line()
	}
	for c, at := range otherContainers(t, at) {
		if !lang.HasTag(c.Name) {
			unique.add(c.Name, at)
		}
		if support.IsArgoContainer("containers", c.Name) {
			at.Field("name").Errorf("the container name %q is reserved", c.Name)
		}
		checkContainer(c, at)
	}
}

// otherContainers yields a template's init containers, the members of its set, and its sidecars.
func otherContainers(t *spec.Template, at position) iter.Seq2[*spec.Container, position] {
	return func(yield func(*spec.Container, position) bool) {
		more := true
		for i := 0; more && i < len(t.InitContainers); i++ {
			more = yield(&t.InitContainers[i].Container, at.Field("initContainers").Index(i))
		}
		for i := 0; more && t.ContainerSet != nil && i < len(t.ContainerSet.Containers); i++ {
			more = yield(&t.ContainerSet.Containers[i].Container, at.Field("containerSet").Field("containers").Index(i))
		}
		for i := 0; more && i < len(t.Sidecars); i++ {
			more = yield(&t.Sidecars[i].Container, at.Field("sidecars").Index(i))
		}
	}
}

func checkRunnable(c *spec.Container, at position) {
	if c.Image == "" && len(c.Command) == 0 {
		at.Field("command").Errorf("there is nothing to run: give a command or an image")
	}
}

func checkContainer(c *spec.Container, at position) {
	for i, v := range c.Env {
		checkEnvVar(v, at.Field("env").Index(i))
	}
	for i, from := range c.EnvFrom {
		at := at.Field("envFrom").Index(i)
		checkExactlyOne(at, "envFrom", "configMapRef", "secretRef")
		if from.ConfigMapRef != nil {
			require(at.Field("configMapRef"), "configMapRef", "name", from.ConfigMapRef.Name)
		}
		if from.SecretRef != nil {
			require(at.Field("secretRef"), "secretRef", "name", from.SecretRef.Name)
		}
	}
	checkResources(c.Resources, at.Field("resources"))
	checkMounts(c.VolumeMounts, at)
	checkOneOf(at.Field("imagePullPolicy"), "imagePullPolicy", c.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	checkReadinessProbe(c.ReadinessProbe, c.Ports, at.Field("readinessProbe"))
	if c.SecurityContext != nil {
		checkIdentity(&c.SecurityContext.Identity, at.Field("securityContext"))
	}
}

func checkEnvVar(v spec.EnvVar, at position) {
	require(at, "an environment variable", "name", v.Name)
	if strings.Contains(v.Name, "=") && !lang.HasTag(v.Name) {
		at.Field("name").Errorf("the name of an environment variable may not hold \"=\": put what follows it in value")
	}
	checkAtMostOne(at, "the environment variable", "value", "valueFrom")
	if from := v.ValueFrom; from != nil {
		at := at.Field("valueFrom")
		checkExactlyOne(at, "valueFrom", "configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef")
		checkKeyRef(from.ConfigMapKeyRef, at, "configMapKeyRef")
		checkKeyRef(from.SecretKeyRef, at, "secretKeyRef")
		checkDownwardRefs(from.FieldRef, from.ResourceFieldRef, at)
		if ref := from.FieldRef; ref != nil && (ref.FieldPath == spec.AllLabels || ref.FieldPath == spec.AllAnnotations) {
			at.Field("fieldRef").Field("fieldPath").Errorf("a variable holds one entry, as in %s['KEY']; a downwardAPI volume can hold all", ref.FieldPath)
		}
	}
}

// checkContainerSet checks a set as a whole: its shared settings, and the dependencies between its members.
func checkContainerSet(t *template, at position) {
	set, members := t.ContainerSet, at.Field("containers")
	if len(t.effective.ContainerSet.Containers) == 0 {
		members.Errorf("a containerSet needs at least one container")
	}
	checkMounts(set.VolumeMounts, at)
	checkDistinctPaths(t, set.VolumeMounts, at)
	if r := set.RetryStrategy; r != nil {
		checkInteger(at.Field("retryStrategy"), "retries", r.Retries, 0)
		checkDuration(at.Field("retryStrategy"), "duration", r.Duration, spec.ParseUnitDuration)
	}

	index := map[string]int{}
	for i := range set.Containers {
		index[set.Containers[i].Name] = i
	}
	_, hasMain := index[spec.MainContainer]
	if files := len(t.Inputs.Artifacts) + len(t.Outputs.Artifacts) + len(t.Outputs.Parameters); files > 0 && !hasMain && len(index) > 0 {
		members.Errorf("a containerSet with artifacts or outputs needs a container named %s", spec.MainContainer)
	}

	dependencies := make(graph, len(set.Containers))
	for i, member := range set.Containers {
		for j, name := range member.Dependencies {
			if target, ok := index[name]; ok {
				dependencies[i] = append(dependencies[i], target)
				continue
			}
			at := members.Index(i).Field("dependencies").Index(j)
			at.Errorf("there is no container named %q%s", name, at.Suggest(name, maps.Keys(index)))
		}
	}
	_, cycles := dependencies.sort()
	for _, cycle := range cycles {
		reportCycle(members.Index(cycle[0]).Field("dependencies"), cycle, func(i int) string { return set.Containers[i].Name })
	}
}

func checkReadinessProbe(p *spec.Probe, ports []spec.ContainerPort, at position) {
	if p == nil {
		return
	}
	checkExactlyOne(at, "a probe", "exec", "httpGet", "tcpSocket", "grpc")
	checkAtLeast(at, "initialDelaySeconds", &p.InitialDelaySeconds, 0)
	checkAtLeast(at, "periodSeconds", &p.PeriodSeconds, 0)
	checkAtLeast(at, "timeoutSeconds", &p.TimeoutSeconds, 0)
	checkAtLeast(at, "successThreshold", &p.SuccessThreshold, 0)
	checkAtLeast(at, "failureThreshold", &p.FailureThreshold, 0)
	if p.Exec != nil && len(p.Exec.Command) == 0 {
		at.Field("exec").Field("command").Errorf("an exec probe needs the field command")
	}
	if get := p.HTTPGet; get != nil {
		at := at.Field("httpGet")
		checkProbePort(get.Port, ports, at)
		checkOneOf(at.Field("scheme"), "scheme", get.Scheme, "HTTP", "HTTPS")
		for i, h := range get.HTTPHeaders {
			checkHeader(h, at.Field("httpHeaders").Index(i))
		}
	}
	if p.TCPSocket != nil {
		checkProbePort(p.TCPSocket.Port, ports, at.Field("tcpSocket"))
	}
}

// checkProbePort checks a port that is given as a number, or as the name of one of the container's ports.
func checkProbePort(port spec.IntOrString, ports []spec.ContainerPort, owner position) {
	const maxPort = 65535
	require(owner, "a probe", "port", string(port))
	if port == "" || lang.HasTag(string(port)) {
		return
	}
	named := func(p spec.ContainerPort) bool { return p.Name == string(port) || lang.HasTag(p.Name) }
	switch n, err := port.Int(); {
	case err == nil && (n < 1 || n > maxPort):
		owner.Field("port").Errorf("the port must be between 1 and %d, not %d", maxPort, n)
	case err != nil && !slices.ContainsFunc(ports, named):
		owner.Field("port").Errorf("the container has no port named %q", port)
	}
}
