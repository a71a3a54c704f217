// Package e2e tests the built binary, with real processes.
package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// workflow returns a file whose entrypoint is the template main. spec is more of its spec, as flow-style fields.
func workflow(spec string, templates ...string) string {
	if spec != "" {
		spec += ", "
	}
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {generateName: test-}\nspec: {%sentrypoint: main, templates: [%s]}\n",
		spec, strings.Join(templates, ", "))
}

// script returns a template that runs shell commands.
func script(name, commands string, fields ...string) string {
	return fmt.Sprintf("{name: %s, container: {command: [sh, -c, %q]}%s}", name, commands, strings.Join(append([]string{""}, fields...), ", "))
}

// fanOut returns a template main that runs the template item n times, with the input i.
func fanOut(n int) string {
	return fmt.Sprintf(`{name: main, steps: [[{name: each, template: item, withSequence: {count: "%d"}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]}`, n)
}

const takesItem = "inputs: {parameters: [{name: i}]}"

// held is a script that starts a child, writes both their process IDs to the file pids, and waits at the gate.
const held = `read -r _ < $DIR/gate & echo $! >> $DIR/pids; echo held; sh -c 'echo $PPID' >> $DIR/pids; wait`

// awaitGone waits until none of the processes exists.
func awaitGone(t *testing.T, pids []string) {
	t.Helper()
	for _, text := range pids {
		pid, err := strconv.Atoi(text)
		if err != nil {
			t.Fatal(err)
		}
		harness.Until(t, "process "+text+" is gone", func() bool {
			// An orphan stays a zombie where nothing reaps it, as in some containers.
			stat, _ := os.ReadFile("/proc/" + text + "/stat")
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
