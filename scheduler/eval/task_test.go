package eval_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
)

// password would change if it were rendered or expanded.
const password = "hunter2 {{workflow.name}} $(ARGO_NODE_ID) $$"

func task(t *testing.T, file string) (*structs.Task, error) {
	t.Helper()
	many := map[string]string{}
	for i := range 6000 {
		many[strconv.Itoa(i)] = ""
	}
	c, step := firstPod(t, file,
		&structs.Secret{Namespace: sim.Namespace, Name: "db", Data: map[string]string{"user": "ann", "password": password}},
		&structs.Secret{Namespace: sim.Namespace, Name: "binary", Data: map[string]string{"key": "hunter2\x00"}},
		&structs.Secret{Namespace: sim.Namespace, Name: "many", Data: many},
		&structs.Secret{Namespace: "other", Name: "theirs", Data: map[string]string{"key": password}},
		&structs.ConfigMap{Namespace: sim.Namespace, Name: "db", Data: map[string]string{"host": "h"}},
		&structs.ConfigMap{Namespace: sim.Namespace, Name: "logo", BinaryData: map[string]string{"png": "\x00\xff"}},
	)
	return c.Task(step, nil)
}

func TestLease(t *testing.T) {
	file := func(ofWorkflow, ofSpec, ofTemplate string) string {
		text := workflow("7", "\n"+ofSpec+"\ntemplates: [{name: main, container: {command: [ls]}, "+ofTemplate+"}]")
		return strings.Replace(text, "{name: w}", "{name: w, "+ofWorkflow+"}", 1)
	}
	const minute = "annotations: {weir/lease: 1m}"
	for text, want := range map[string]time.Duration{
		file("", "", ""):                                              0,
		file(minute, "", ""):                                          time.Minute,
		file("", "podMetadata: {"+minute+"}", ""):                     time.Minute,
		file(minute, "", "annotations: {weir/lease: 5s}"):             5 * time.Second,
		file("", "", `metadata: {annotations: {weir/lease: "<p>s"}}`): 7 * time.Second,
	} {
		if got, err := task(t, text); err != nil || got.Lease != want {
			t.Errorf("%s\ngot %+v, %v", text, got, err)
		}
	}
	if _, err := task(t, file("", "", `annotations: {weir/lease: "<p>ms"}`)); err == nil || !strings.Contains(err.Error(), "at least 5s") {
		t.Errorf("a short lease gave %v", err)
	}
}

func TestSecretsInTheEnvironment(t *testing.T) {
	got, err := task(t, workflow("db", `
templates:
- name: main
  podSpecPatch: "containers: [{name: main, env: [{name: PATCHED, valueFrom: {secretKeyRef: {name: db, key: user}}}]}]"
  container:
    command: [login, $(PASSWORD)]
    envFrom: [{prefix: DB_, secretRef: {name: "<p>"}}, {configMapRef: {name: db}}, {secretRef: {name: absent, optional: true}}]
    env:
    - {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
    - {name: NO_KEY, valueFrom: {secretKeyRef: {name: db, key: absent, optional: true}}}
    - {name: NO_SECRET, valueFrom: {secretKeyRef: {name: absent, key: user, optional: true}}}`))
	if err != nil {
		t.Fatal(err)
	}
	own := slices.DeleteFunc(got.Env, func(v string) bool { return strings.HasPrefix(v, "ARGO_") || strings.HasPrefix(v, "WEIR_") })
	want := []string{"DB_password=" + password, "DB_user=ann", "host=h", "PASSWORD=" + password, "PATCHED=ann", "login", password}
	if diff := cmp.Diff(want, append(own, got.Command...)); diff != "" {
		t.Error(diff)
	}
}

func TestMounts(t *testing.T) {
	got, err := task(t, workflow("db", `
volumes:
- {name: all, configMap: {name: hidden-by-the-template}}
- {name: unused, secret: {secretName: absent}}
- {name: none, secret: {secretName: absent, optional: true}}
- {name: config, configMap: {name: "{{steps.skipped.status}}", optional: true}}
- name: some
  secret:
    secretName: db
    defaultMode: 0440
    optional: true
    items: [{key: user, path: ./in/name}, {key: password, path: in/word, mode: 0400}, {key: absent, path: x}]
- {name: both, projected: {sources: [{configMap: {name: db}}, {secret: {name: db, items: [{key: user, path: who}]}}]}}
templates:
- {name: main, steps: [[{name: skipped, template: a, when: "false"}], [{name: a, template: a}]]}
- name: a
  volumes: [{name: all, secret: {secretName: "<p>"}}]
  container:
    command: [ls]
    volumeMounts:
    - {name: all, mountPath: /nest/host, subPath: user}
    - {name: both, mountPath: /nest}
    - {name: some, mountPath: /nest/deep, subPath: in/}
    - {name: all, mountPath: "<p>/"}
    - {name: all, mountPath: /nest-file, subPath: user}
    - {name: none, mountPath: /none}
    - {name: config, mountPath: /config}`))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, m := range got.Mounts {
		lines = append(lines, m.Path)
		for _, f := range m.Files {
			lines = append(lines, fmt.Sprintf(" %q %o %s", f.Name, f.Mode, f.Data))
		}
	}
	want := []string{
		"/config",
		"/db", ` "password" 644 ` + password, ` "user" 644 ann`,
		"/nest", ` "deep/name" 440 ann`, ` "deep/word" 400 ` + password, ` "host" 644 ann`, ` "who" 644 ann`,
		"/nest-file", ` "" 644 ann`,
		"/none",
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Error(diff)
	}
}

func TestBinaryDataIsForVolumesAlone(t *testing.T) {
	got, err := task(t, workflow("", `
volumes: [{name: v, projected: {sources: [{configMap: {name: logo}}, {configMap: {name: logo, items: [{key: png, path: z}]}}]}}]
templates: [{name: main, container: {command: [ls], envFrom: [{configMapRef: {name: logo}}], volumeMounts: [{name: v, mountPath: /m}]}}]`))
	if err != nil {
		t.Fatal(err)
	}
	want := []structs.MountedFile{{Name: "png", Mode: 0o644, Data: "\x00\xff"}, {Name: "z", Mode: 0o644, Data: "\x00\xff"}}
	if diff := cmp.Diff(want, got.Mounts[0].Files); diff != "" {
		t.Error(diff)
	}
}

func TestTaskErrorsNameTheCauseAndNoValue(t *testing.T) {
	const whole, at = `{secretName: db}`, `volumeMounts: [{name: v, mountPath: /m}]`
	for _, c := range []struct{ secret, container, want string }{
		{whole, `env: [{name: A, valueFrom: {secretKeyRef: {name: theirs, key: key}}}]`, `env A: Secret "theirs" not found in namespace default`},
		{whole, `env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: host}}}]`, `env A: key "host" not found in Secret db`},
		{whole, `envFrom: [{secretRef: {name: absent}}]`, `envFrom: Secret "absent" not found`},
		{whole, `envFrom: [{secretRef: {name: binary}}]`, `the value of key holds a NUL`},
		{whole, `env: [{name: A, valueFrom: {configMapKeyRef: {name: logo, key: png}}}]`, `only a volume can show its binaryData`},
		{`{secretName: theirs}`, at, `volume v: Secret "theirs" not found`},
		{`{secretName: db, items: [{key: absent, path: a}]}`, at, `volume v: key "absent" not found in Secret db`},
		{`{secretName: db, items: [{key: user, path: "a/<p>/<p>/b"}]}`, at, `the path "a/../../b" may not hold ".."`},
		{`{secretName: db, items: [{key: user, path: "/{{workflow.name}}"}]}`, at, `must be relative`},
		{`{secretName: db, items: [{key: user, path: a}, {key: password, path: a/b}]}`, at, `"a/b" would lie inside a file`},
		{whole, `volumeMounts: [{name: v, mountPath: "/m/<p>/etc"}]`, `the mountPath "/m/../etc" may not hold ".."`},
		{whole, `volumeMounts: [{name: v, mountPath: /m, subPath: "<p>"}]`, `the subPath ".." may not hold ".."`},
		{whole, `volumeMounts: [{name: v, mountPath: /m, subPath: use}]`, `nothing at the subPath "use"`},
		{whole, `volumeMounts: [{name: "<p>", mountPath: /m}]`, `there is no volume named ".."`},
		{whole, `volumeMounts: [{name: v, mountPath: /w}, {name: v, mountPath: "/{{workflow.name}}"}]`, `two volumes are mounted at /w`},
		{whole, `volumeMounts: [{name: v, mountPath: /m, subPath: user}, {name: v, mountPath: /m/n}]`, `at /m: "n/password" would lie inside a file`},
		{`{secretName: many}`, `volumeMounts: [{name: v, mountPath: /m}, {name: v, mountPath: /n}]`, `exceeds the limit mounted-files`},
	} {
		_, err := task(t, workflow("..", "\nvolumes: [{name: v, secret: "+c.secret+"}]\ntemplates: [{name: main, container: {command: [ls], "+c.container+"}}]"))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %s\n got %v", c.want, err)
		}
	}
}
