package eval_test

import (
	"regexp"
	"strings"
	"testing"
)

func TestPorts(t *testing.T) {
	const (
		ls      = "container: {command: [ls]}"
		daemon  = "daemon: true, container: {command: [ls], "
		sidecar = ", sidecars: [{name: s, command: [ls]}]"
	)
	key := regexp.MustCompile(`\?\w+`)
	// Each result has the declared ports, and after a bar the others.
	for fields, want := range map[string]string{
		"container: {command: [curl, 'localhost:80'], ports: [{containerPort: 80}]}":          "",
		"containerSet: {containers: [{name: main, command: [curl, 'localhost:80']}]}":         "",
		"containerSet: {containers: [{name: main, command: [ls]}, {name: b, command: [ls]}]}": "",
		ls + sidecar + ", annotations: {weir/ports: none}":                                    "",

		ls + sidecar:          "|?",
		"daemon: true, " + ls: "|?",
		ls + ", annotations: {weir/ports: '8<p>, 53/UDP'}":                                                     "53/udp 82|",
		daemon + "ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80}]}":                           "53/udp 80|",
		daemon + "ports: [{name: web, containerPort: 80}], readinessProbe: {httpGet: {port: web}}}":            "80|",
		daemon + "readinessProbe: {tcpSocket: {port: '8<p>'}}}":                                                "82|",
		daemon + "readinessProbe: {tcpSocket: {host: 192.0.2.1, port: 80}}}":                                   "|?",
		daemon + "readinessProbe: {exec: {command: [nc, -z, 127.0.0.1, '80']}}}":                               "80|",
		daemon + "env: [{name: UPSTREAM, value: 'http://localhost:81/'}]}":                                     "|81 ?",
		"script: {command: [sh], source: 'curl localhost:8<p> [::1]:90 localhost:99999'}" + sidecar:            "|82 90",
		"containerSet: {containers: [{name: main, command: [ls]}, {name: b, command: [nc, '0.0.0.0', '80']}]}": "|80",
	} {
		context, step := firstPod(t, workflow("2", "\ntemplates: [{name: main, "+fields+"}]"))
		needs, err := context.Needs(step)
		got := ""
		if ports := needs.Demand.Ports; ports != nil {
			got = strings.Join(ports.Listens, " ") + "|" + key.ReplaceAllString(strings.Join(ports.Keeps, " "), "?")
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", fields, got, err, want)
		}
	}
}

func TestHostNetwork(t *testing.T) {
	fingerprints := map[bool]map[uint64]bool{true: {}, false: {}}
	for fields, want := range map[string]bool{
		"":                                  false,
		"hostNetwork: true":                 true,
		"podSpecPatch: 'hostNetwork: true'": true,
		"hostNetwork: true\npodSpecPatch: 'hostNetwork: false'": false,
		"hostNetwork: true\npodSpecPatch: 'nodeName: n'":        true,
	} {
		context, step := firstPod(t, workflow("2", "\n"+fields+"\ntemplates: [{name: main, daemon: true, container: {image: a}}]"))
		task, err := context.Task(step, nil)
		if err != nil {
			t.Fatal(err)
		}
		needs, err := context.Needs(step)
		if err != nil || task.HostNetwork != want || needs.Demand.HostNetwork != want {
			t.Errorf("%q: the task has %t, and its demand %t, with the error %v", fields, task.HostNetwork, needs.Demand.HostNetwork, err)
		}
		fingerprint := uint64(context.Fingerprint(step))
		fingerprints[want][fingerprint] = true
		if fingerprints[!want][fingerprint] {
			t.Errorf("%q has the fingerprint of a task on the other network", fields)
		}
	}
}
