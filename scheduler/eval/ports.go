package eval

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file works out which ports a task takes if it shares its node's network. docs/reference/address-rules.md has the rules.

// ports returns nil for a task that serves nobody, as most do.
func (f *fields) ports() *structs.Ports {
	t := f.Template(f.body)
	isSet := t.ContainerSet != nil && len(t.ContainerSet.Containers) > 1
	if t.HTTP != nil || (!t.IsDaemon() && !isSet && len(t.Sidecars) == 0 && t.Setting(spec.AnnotationPorts, nil) == "") {
		return nil
	}
	ports := &structs.Ports{Daemon: t.IsDaemon()}
	var err error
	ports.Listens, ports.Keeps, err = portsOf(t, func(text string) string { return f.text("ports", text) })
	f.fail(spec.AnnotationPorts, err)
	if ports.Daemon && f.body.Boundary != 0 {
		// A template's daemons get their ports at once, or two workflows could each hold what the other waits for.
		// Ports that a tag gives are left out, since another call's inputs are not known yet.
		seen := map[*program.Template]bool{nil: true, t: true}
		for _, sibling := range f.daemonCalls(f.step(f.body.Boundary)) {
			if !seen[sibling.template] {
				seen[sibling.template] = true
				listens, keeps, _ := portsOf(sibling.template, func(text string) string { return text })
				ports.Keeps = slices.Concat(ports.Keeps, listens, keeps)
			}
		}
	}
	ports.Listens = slices.Compact(slices.Sorted(slices.Values(ports.Listens)))
	ports.Keeps = slices.Compact(slices.Sorted(slices.Values(ports.Keeps)))
	ports.Keeps = slices.DeleteFunc(ports.Keeps, func(name string) bool { return slices.Contains(ports.Listens, name) })
	count := len(ports.Listens) + len(ports.Keeps)
	if count == 0 && !ports.Daemon {
		return nil
	}
	f.fail("ports", limits.TaskPorts.Check("the number of ports", count))
	if !f.Program.HasDaemons {
		return ports // Without a scope, the copies of a task share one queue.
	}
	for boundary := f.step(f.body.Boundary); boundary != nil; boundary = f.step(boundary.Boundary) {
		ports.Scope = strconv.FormatUint(uint64(boundary.Seq), 10) + "/" + ports.Scope
	}
	ports.Scope = f.Header.UID + "/" + ports.Scope
	return ports
}

// portsOf returns the ports that a template declares, and those that it may use besides.
func portsOf(t *program.Template, render func(string) string) (listens, keeps []string, _ error) {
	if given := t.Setting(spec.AnnotationPorts, nil); given != "" {
		listens, err := spec.ParsePorts(render(given))
		return listens, nil, err
	}
	var unknown []string
	add := func(c *spec.Container, script string, serves bool) {
		declared := declaredPorts(c)
		listens = append(listens, parsePorts(declared, render)...)
		texts := slices.Concat([]string{c.Image, script}, c.Command, c.Args)
		if serves && len(declared) == 0 {
			// Tags stay unrendered, since copies that differ in a parameter mostly have the same port all the same.
			unknown = append(unknown, structs.UnknownPorts+strconv.FormatUint(xxhash.Sum64String(strings.Join(texts, "\x00")), 36))
		}
		for _, variable := range c.Env {
			texts = append(texts, variable.Value)
		}
		keeps = append(keeps, parsePorts(loopbackPorts(texts), render)...)
	}
	if t.Script != nil {
		add(t.Main(), t.Script.Source, t.IsDaemon())
	} else if main := t.Main(); main != nil {
		add(main, "", t.IsDaemon())
	}
	if set := t.ContainerSet; set != nil {
		for i := range set.Containers {
			add(&set.Containers[i].Container, "", t.IsDaemon())
		}
	}
	for i := range t.Sidecars {
		add(&t.Sidecars[i].Container, "", true)
	}
	// What a daemon's texts name may be another's port, and says nothing of the one that it serves on.
	if len(keeps) == 0 || t.IsDaemon() {
		keeps = append(keeps, unknown...)
	}
	return listens, keeps, nil
}

// declaredPorts returns those in a container's ports, and the one that its probe tries, with their tags.
func declaredPorts(c *spec.Container) (ports []string) {
	for _, port := range c.Ports {
		ports = append(ports, strconv.Itoa(int(port.ContainerPort))+"/"+port.Protocol)
	}
	isOwn := func(host string) bool { return host == "" || host == "localhost" || structs.IsLoopback(host) }
	switch probe := c.ReadinessProbe; {
	case probe == nil:
		return ports
	case probe.Exec != nil:
		ports = append(ports, loopbackPorts(probe.Exec.Command)...)
	case probe.HTTPGet != nil && isOwn(probe.HTTPGet.Host):
		ports = append(ports, string(probe.HTTPGet.Port))
	case probe.TCPSocket != nil && isOwn(probe.TCPSocket.Host):
		ports = append(ports, string(probe.TCPSocket.Port))
	}
	return ports
}

// loopbackPort matches localhost:8080, and `nc 127.0.0.1 {{item}}` too.
var loopbackPort = regexp.MustCompile(`(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])[: ]((?:\d|\{\{.*?\}\})+)`)

// loopbackPorts returns the ports that texts name on the task's own network, with their tags.
func loopbackPorts(texts []string) (ports []string) {
	for _, match := range loopbackPort.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		ports = append(ports, match[1])
	}
	return ports
}

// parsePorts leaves out what is no port, such as a probe's name for one that is listed.
func parsePorts(texts []string, render func(string) string) (names []string) {
	for _, text := range texts {
		parsed, _ := spec.ParsePorts(render(text))
		names = append(names, parsed...)
	}
	return names
}
