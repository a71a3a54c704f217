// Package argo tests the built binary as the argo CLI sees it. One scenario runs in two ways:
// with the real CLI, and as a replay of the requests that the CLI sent.
package argo

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// argoRunner runs a command line of the argo CLI, which must exit with the code.
type argoRunner func(code int, line string) outcome

// outcome has what the CLI printed, or else the replies that a replay got.
type outcome struct {
	t        *testing.T
	line     string
	replayed bool
	text     string
}

// prints checks the CLI's output for texts in order. One that starts with "!" must be nowhere.
func (o outcome) prints(texts ...string) outcome {
	o.t.Helper()
	return o.has(!o.replayed, texts)
}

// gets checks a replay's replies in the same way.
func (o outcome) gets(texts ...string) outcome {
	o.t.Helper()
	return o.has(o.replayed, texts)
}

func (o outcome) shows(texts ...string) outcome {
	o.t.Helper()
	return o.has(true, texts)
}

func (o outcome) has(applies bool, texts []string) outcome {
	o.t.Helper()
	for rest := o.text; applies && len(texts) > 0; texts = texts[1:] {
		var holds bool
		if absent, negated := strings.CutPrefix(texts[0], "!"); negated {
			holds = !strings.Contains(o.text, absent)
		} else {
			_, rest, holds = strings.Cut(rest, texts[0])
		}
		if !holds {
			o.t.Errorf("argo %s: %q does not hold of:\n%.2000s", o.line, texts[0], o.text)
		}
	}
	return o
}

// scenario has a secured cluster, the follower that gets the requests, and a token.
type scenario struct {
	*testcluster.Cluster
	t         *testing.T
	follower  *testcluster.Member
	token     string
	transport *http.Transport
}

func newScenario(t *testing.T) *scenario {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Secured: true})
	s := &scenario{Cluster: c, t: t, follower: testcluster.Except(c.Servers, c.Leader())[0]}
	s.token = strings.TrimSpace(c.Run(0, "acl", "create", "argo", "--admin", "*").Stdout)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(strings.Join(c.Lines("tls/ca.pem"), "\n")))
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	files, _ := filepath.Glob("testdata/*.yaml")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		c.File(filepath.Base(file), string(text))
		c.File("changed-"+filepath.Base(file), strings.ReplaceAll(string(text), "first", "second"))
	}
	return s
}

func (s *scenario) run(argo argoRunner) {
	argo(0, "version").prints("argo: v", "argo-server: weir-").gets(`"gitTreeState"`, `"version":"weir-`)
	s.submitting(argo)
	s.reading(argo)
	s.steering(argo)
	for _, noun := range []string{"template", "cluster-template", "cron"} {
		s.storing(argo, noun)
	}
	s.limiting(argo)
	s.archiving(argo)
	s.Run(0, "operator", "check")
}

const succeeded, failed = `"phase":"Succeeded"`, `"phase":"Failed"`

func (s *scenario) submitting(argo argoRunner) {
	argo(0, "lint hello.yaml template.yaml cluster-template.yaml cron.yaml").prints("no linting errors").gets(`"hello-"`, `"library"`)
	argo(1, "lint broken.yaml").shows("missing")
	argo(1, "submit broken.yaml").shows("missing", "!Workflow:1:")
	argo(0, "submit hello.yaml --dry-run -o yaml -p who=Ada").prints("generateName: hello-", "value: Ada", "!name: hello-").gets(`"name":""`, `"Ada"`)
	argo(0, "submit hello.yaml --server-dry-run -o name").prints("hello-").gets(`"name":"hello-`)
	argo(0, "list").prints("No workflows found").gets(`"items":[]`)

	argo(0, "submit hello.yaml --name one --wait -l tier=gold").prints("Name:", "one", "one Succeeded at").gets(`"ADDED"`, succeeded)
	argo(1, "submit hello.yaml --name one").shows("already exists")
	argo(0, "submit hello.yaml --name two --log -p who=Ada -l tier=silver").prints("two-greet-", "hello Ada", "two-leave-", "goodbye").
		gets(`{"content":"hello Ada","podName":"two-greet-`, `"goodbye"`)
	argo(0, "submit hello.yaml --name three --watch -p code=3").prints("Status:", "Failed", "✖ leave").gets(failed)
}

func (s *scenario) reading(argo argoRunner) {
	argo(0, "get one").prints("Status:", "Succeeded", "who:", "world", "✔ one", "✔ greet(0)", "one-greet-", "✔ leave").gets(`"nodes":{"one":{"id":"one"`)
	argo(0, "get @latest -o json").shows(`"three"`, `"resourceVersion"`).gets(`"image":""`)
	argo(1, "get nothing").shows("workflows.argoproj.io", "nothing", "not found")
	argo(0, "watch one").prints("Succeeded", "✔ leave").gets(`"ADDED"`, succeeded)
	argo(1, "wait three").prints("three Failed at").gets(failed)
	argo(0, "wait nothing --ignore-not-found").gets(`"code":5`)

	argo(0, "list").prints("three", "Failed", "two", "Succeeded", "one").gets(`"three"`, `"two"`, `"one"`, `!"nodes"`)
	argo(0, "list -A -o wide").prints("team", "three", "0/0/2", "code=3").gets(`"nodes"`)
	argo(0, "list --chunk-size 1 -o name").prints("three\ntwo\none\n").gets(`"three"`, `"continue"`, `"two"`, `"continue"`, `"one"`, `!"entrypoint"`)
	argo(0, "list --status Failed,Error -o name").shows("three", "!one", "!two")
	argo(0, "list -l tier,tier!=gold -o name").shows("two", "!one", "!three")
	argo(0, "list --field-selector metadata.name!=two --completed -o name").shows("three", "one", "!two")
	argo(0, "list --running").shows("!one")
	argo(1, "list --field-selector status.phase=Failed").shows("field selector")

	argo(0, "logs one").shows("hello world", "and more", "goodbye")
	argo(0, "logs one --tail 1").shows("and more", "goodbye", "!hello")
	argo(0, "logs one --grep ^h --timestamps --since 1h").shows("Z hello world", "!goodbye")
	argo(0, "logs one -l role=greeter").shows("hello world", "!goodbye")
	argo(0, "logs one no-such-pod").shows("!hello")

	copied := argo(0, "cp one copies --path {artifactName}").prints("Created").gets("saved\n")
	if lines := s.Lines("copies/note/note.txt"); !copied.replayed && (len(lines) != 1 || lines[0] != "saved") {
		s.t.Errorf("argo cp wrote %q", lines)
	}
}

func (s *scenario) steering(argo argoRunner) {
	argo(1, "retry one").shows("Succeeded")
	argo(0, "retry three -p code=0 --wait").prints("Running", "three Succeeded at").gets(`"phase":"Running"`, succeeded)
	argo(0, "resubmit two -p who=Bob --log").shows("hello Bob")
	argo(0, "list --resubmitted -o name").shows("-", "!one")

	for _, name := range []string{"approved", "stopped", "terminated", "resumed"} {
		argo(0, "submit approval.yaml --name "+name).shows(name, "Running")
	}
	argo(0, "node set approved --node-field-selector displayName=approve --output-parameter answer=yes --message fine").prints("workflow values set").gets(`"approved"`)
	argo(1, "node set approved --node-field-selector displayName=other --phase Failed").shows("displayName=other")
	argo(0, "resume approved --node-field-selector displayName=approve").prints("workflow approved resumed")
	argo(0, "logs approved --follow").shows("the answer is yes")

	argo(0, "suspend resumed").prints("workflow resumed suspended").gets(`"suspend":true`)
	argo(0, "list --running").prints("Running (Suspended)").gets(`"suspend":true`)
	argo(0, "resume resumed").prints("workflow resumed resumed").gets(`!"suspend":true`)
	argo(0, "resume resumed").prints("workflow resumed resumed") // the first left its suspend step waiting
	argo(0, "wait resumed").shows("Succeeded")

	argo(0, "stop stopped").prints("workflow stopped stopped").gets(`"shutdown":"Stop"`)
	argo(0, "terminate --field-selector metadata.name=terminated").prints("workflow terminated terminated").gets(`"shutdown":"Terminate"`)
	argo(1, "wait stopped").shows("Failed")
	argo(1, "wait terminated").shows("Failed")
	argo(1, "suspend stopped").shows("finished")

	argo(0, "delete stopped nothing").prints("'stopped' deleted", "'nothing' not found").gets("{}", `"code":5`)
	argo(0, "delete --resubmitted").prints("deleted").gets("{}")
	argo(0, "list -o name").shows("!stopped", "!hello-", "!two-")
}

func (s *scenario) storing(argo argoRunner, noun string) {
	from := map[string]string{"template": "wftmpl", "cluster-template": "clusterworkflowtemplate", "cron": "cronwf"}[noun]
	argo(0, noun+" lint "+noun+".yaml").prints("no linting errors")
	argo(1, noun+" update "+noun+".yaml").shows("not found")
	argo(0, noun+" create "+noun+".yaml").shows("library")
	argo(1, noun+" create "+noun+".yaml").shows("already exists")
	argo(0, noun+" list").shows("library")
	argo(0, noun+" update changed-"+noun+".yaml").shows("library")
	argo(0, noun+" get library -o yaml").shows("second", "!first")
	argo(0, "submit --from "+from+"/library --dry-run -o json").shows("library-")
	argo(0, "submit --from "+from+"/library --log").shows("word is second")
	argo(0, "submit --from "+from+"/library --name from-"+noun+" -p word=given -l made=here --log").shows("word is given")
	if noun == "cron" {
		argo(0, "cron suspend library").prints("'library' suspended").gets(`"suspend":true`)
		argo(0, "cron get library").prints("Schedules:", "0 0 29 2 *", "Suspended:", "true").gets(`"conditions":[]`)
		argo(0, "cron resume library").prints("'library' resumed").gets(`!"suspend":true`)
	}
	argo(0, noun+" delete library").gets("{}")
	argo(0, noun+" list").shows("!library")
}

func (s *scenario) limiting(argo argoRunner) {
	for _, where := range []string{" pool --type configmap --cm-name limits", " pool --type database"} {
		argo(1, "sync update"+where+" --limit 2").shows("create it first")
		argo(0, "sync create"+where+" --limit 2").prints("Limit: 2").gets(`"limit":2`)
		argo(1, "sync create"+where+" --limit 3").shows("already has a limit")
		argo(0, "sync update"+where+" --limit 5").prints("Limit: 5")
		argo(0, "sync get"+where).prints("Key: pool", "Limit: 5").gets(`"limit":5`)
		argo(0, "sync delete"+where).prints("deleted").gets("{}")
		argo(1, "sync get"+where).shows("has no limit")
	}
}

func (s *scenario) archiving(argo argoRunner) {
	argo(1, "submit hello.yaml --name old --wait -p code=1").shows("Failed")
	s.Run(0, "system", "gc")
	argo(0, "archive list").shows("old", "two", "one")
	argo(0, "archive list -l tier=gold").shows("one", "!two")
	argo(0, "archive list-label-keys").shows("made", "tier")
	argo(0, "archive list-label-values -l tier").shows("gold", "silver")
	argo(0, "archive get one").shows("one", "Succeeded")
	argo(0, "get one").shows("greet")
	argo(0, "wait one").shows("Succeeded")
	argo(0, "archive resubmit two --wait").shows("Succeeded")
	argo(0, "archive retry old -p code=0 --wait").shows("old", "Succeeded")
	argo(0, "archive delete one").prints("deleted").gets("{}")
	argo(0, "archive list -o name").shows("two", `!"one"`, "!one\n", `!"old"`, "!old\n")
}
