package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

func TestEveryKindOfTaskReachesAnImagesDaemonAcrossAnUpgrade(t *testing.T) {
	testenv.Slow(t)
	if !testenv.InOwnNetwork(t) {
		return
	}
	harness.NeedsDriver(t, "oci")
	image := imagetest.NewRegistry(t).Push("box:1", imagetest.BusyBox(t))
	boxed := func(name, commands, more string) string {
		return fmt.Sprintf("{name: %s, container: {image: %q, command: [sh, -ec, %q]%s", name, image, commands, more)
	}
	const url, fetch = "http://{{inputs.parameters.ip}}:80/", "/bin/busybox wget -qO- "
	const ask = "test $(" + fetch + url + ") = {{workflow.name}}"
	asking := func(when string) (steps string) {
		for _, kind := range []string{"boxed", "host", "request", "artifact"} {
			steps += fmt.Sprintf(`{name: %s-%s, template: %[1]s, arguments: {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}},`, kind, when)
		}
		return steps
	}
	for _, driver := range []string{"exec", "raw_exec"} {
		t.Run(driver, func(t *testing.T) {
			shell := harness.NewShell(t)
			a := shell.Agent("-server", "-client", "-bootstrap-expect", "1", "-data-dir", shell.Dir+"/data", "-driver", "oci", "-driver", driver,
				"-rpc-addr", harness.ClosedAddress(t), "-serf-addr", harness.ClosedAddress(t))
			a.AwaitReady()
			health := fetch + "http://" + a.Address + "/v1/workflows"
			name := a.Submit(workflow("",
				"{name: main, steps: [[{name: db, template: db}], ["+asking("before")+"], [{name: hold, template: hold}], ["+asking("after")+"]]}",
				boxed("db", "echo {{workflow.name}} >/tmp/index.html; exec httpd -f -h /tmp", ", readinessProbe: {httpGet: {port: 80}}}, daemon: true}"),
				boxed("boxed", ask+"; if "+health+"; then exit 1; fi", "}, "+takesIP+"}"),
				script("host", ask+" && "+health, takesIP),
				`{name: request, `+takesIP+`, http: {url: "`+url+`", successCondition: "response.body contains '{{workflow.name}}'"}}`,
				boxed("artifact", "test $(cat /page) = {{workflow.name}}", `}, inputs: {parameters: [{name: ip}], artifacts: [{name: page, path: /page, http: {url: "`+url+`"}}]}}`),
				"{name: hold, suspend: {}}"))
			a.AwaitSteps(name, 1, func(s api.Step) bool {
				return s.DisplayName == "hold" || s.Phase == api.Failed && s.DisplayName == name
			})

			// To a supervisor, a binary with another time is another build.
			harness.Must(t, os.Chtimes(fmt.Sprintf("/proc/%d/exe", a.Process.ID()), time.Time{}, time.Now()))
			a.Stop()
			a.Restart()
			a.Run(0, "resume", name)
			a.Run(0, "wait", name)
			if _, err := os.Stat(shell.Dir + "/data/client/supervisor.lock.1"); err != nil {
				t.Errorf("no second supervisor started: %v", err)
			}
		})
	}
}
