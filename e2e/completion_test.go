package e2e

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// completes checks what is offered at the end of each line. After a space, a new word begins.
func completes(t *testing.T, s *harness.Shell, offers map[string]string) {
	t.Helper()
	for line, want := range offers {
		r := s.Run(0, append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)
		words := strings.Fields(r.Stdout)
		if got := strings.Join(words[:len(words)-1], " "); got != want || r.Stderr != "" {
			t.Errorf("%q offers %q, want %q; on standard error: %q", line, got, want, r.Stderr)
		}
	}
}

func TestCompletionOfNames(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-name", "laptop")
	a.Run(0, "apply", a.File("objects.yaml", tourObjects))
	a.Submit(workflow("", fanOut(1), script("item", "true", takesItem)), "--name", "old", "--wait")
	a.Run(0, "system", "gc")
	a.Submit(workflow("", fanOut(2), script("item", "true", takesItem)), "--name", "good", "--wait")
	a.Run(1, "submit", a.File("bad.yaml", workflow("", script("main", "false"))), "--name", "bad", "--wait")
	a.Submit(workflow("", "{name: main, suspend: {}}"), "--name", "going")
	a.Submit(workflow("", "{name: main, suspend: {}}"), "--name", "theirs", "-n", "team")
	a.Run(0, "lock", "set", "gpus", "2")
	completes(t, a.Shell, map[string]string{
		"get ":                         "going bad good old @latest",
		"delete ":                      "going bad good @latest",
		"archive list --name ":         "old",
		"list --template w":            "w workflowtemplate/",
		"list --template cron/":        "cron/w",
		"logs old ":                    "each each(0:0)",
		"get go":                       "going good",
		"get @":                        "@latest",
		"get good g":                   "going",
		"watch good ":                  "",
		"stop g":                       "going",
		"retry ":                       "bad @latest",
		"retry -restart-successful g":  "good",
		"archive get ":                 "old",
		"get -n team t":                "theirs",
		"get -namespace team t":        "theirs",
		"-n team get t":                "theirs",
		"list -n ":                     "default team",
		"logs good ":                   "each each(0:0) each(1:1)",
		"template get ":                "w",
		"cluster-template delete ":     "w",
		"cron suspend ":                "w",
		"configmap get ":               "w",
		"secret get ":                  "w",
		"submit --from c":              "clusterworkflowtemplate/ cronworkflow/",
		"submit -from cronwf/":         "cronwf/w",
		"lock set ":                    "default/Database/gpus",
		"lock delete gp":               "gpus",
		"lock set gpus ":               "",
		"node drain laptop --to ":      "laptop",
		"node drain ":                  "laptop",
		"operator raft remove-peer la": "laptop",
	})
	completes(t, a.With("WEIR_NAMESPACE=team"), map[string]string{"get t": "theirs", "get -n default b": "bad"})

	secret := strings.TrimSpace(a.Run(0, "acl", "bootstrap").Stdout)
	completes(t, a.Shell, map[string]string{"get ": ""})
	a.Shell = a.With("WEIR_TOKEN=" + secret)
	a.Run(0, "acl", "create", "ci", "--read", "team")
	completes(t, a.Shell, map[string]string{"get b": "bad", "acl revoke c": "ci", "acl create c": ""})
}

func TestCompletionWithoutAnAgent(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	completes(t, s, map[string]string{
		"get ":                          "",
		"lock set ":                     "",
		"list -o ":                      "json yaml name",
		"list -output=y":                "yaml",
		"list --status Failed,":         "Failed,Pending Failed,Running Failed,Succeeded Failed,Error",
		"agent -dev -driver r":          "raw_exec",
		"agent -dr":                     "-driver",
		"agent --dr":                    "--driver",
		"agent -j":                      "-join",
		"list -names":                   "-namespace",
		"list -n":                       "-n",
		"submit --fail-fast-strategy S": "Stop",
		"submit ":                       "yaml yml json",
		"job run ":                      "hcl",
		"ver":                           "version",
	})
	completes(t, s.With("WEIR_ADDR=://"), map[string]string{"get ": ""})

	// This takes connections and never answers, as a frozen agent does.
	frozen, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	completes(t, s.With("WEIR_ADDR="+frozen.Addr().String()), map[string]string{"get ": ""})
}

func TestTheCompletionScriptsAreValid(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		check := exec.Command(shell, "-n")
		check.Stdin = strings.NewReader(s.Run(0, "completion", shell).Prints("__complete").Stdout)
		if check.Err != nil {
			t.Logf("%s is not installed", shell)
		} else if said, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", shell, err, said)
		}
	}
}
