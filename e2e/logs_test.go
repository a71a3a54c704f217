package e2e

import (
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func TestAProgressBarShowsWhileItsTaskRuns(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	a.Submit(`
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}
---
metadata: {name: bar}
spec:
  entrypoint: main
  ttlStrategy: {secondsAfterCompletion: 0}
  templates:
  - name: main
    container:
      command: [sh, -c, 'printf "10%%\r20%% hunt"; read -r _ < ` + a.Dir + `/gate; echo "er2 done"; echo last']
      env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]
`)
	follower, argo := a.Start("logs", "-f", "bar"), a.Start("operator", "api", "/api/v1/workflows/default/bar/log?logOptions.follow=true")
	follower.Await("20%")
	a.Run(0, "logs", "bar").Is("bar: 10%\r20% \n")
	a.Run(0, "logs", "bar", "--unfinished=false").Is("")
	a.Run(0, "operator", "api", "/api/v1/workflows/default/bar/log").Prints(`"10%\r20% "`)
	argo.Await(`"20% "`)
	gate.Pass(1)

	const whole = "bar: 10%\r20% *** done\nbar: last\n"
	follower.Wait(0).Is(whole)
	argo.Wait(0).Prints(`"10%\r20% *** done"`, `"last"`)
	a.Run(0, "logs", "bar").Is(whole)
	a.Run(0, "operator", "api", "/api/v1/workflows/default/bar/log?grep=^l").Prints(`"last"`).Lacks("done")
}

func TestGrepAndTheMarksOfRetries(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(`
metadata: {name: flaky}
spec:
  entrypoint: main
  templates:
  - {name: main, retryStrategy: {limit: 1}, steps: [[{name: try, template: try}]]}
  - {name: try, container: {command: [sh, -c, 'echo error one; echo error two; echo fine; exit 1']}}
`)
	a.Run(1, "wait", name)
	a.Run(0, "logs", name, "--grep", "^error", "--tail", "1").Is("try: error two\n[retry 1] try: error two\n")
	a.Run(0, "logs", name, "--grep", "nowhere").Is("")
	a.Run(1, "logs", name, "--grep", "(").Says(`grep must be a regular expression in Go's syntax, and "(" is not: missing closing )`)
	a.Run(1, "retry", name, "--wait")
	a.Run(0, "logs", name, "--grep", "fine").Prints("try: fine\n[rerun 1, retry 1] try: fine\n")
}
