package main

import (
	"fmt"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
)

const retriedSteps = 8000

// retryTimes has the seconds of a workflow's first run, of the call that retries it, and from the start of that call to the second end.
type retryTimes struct{ first, acknowledged, rerun float64 }

// failAndRetry runs n steps of /bin/false, and retries them with a parameter that makes them /bin/true.
func failAndRetry(l *lab.Lab, a *lab.Agent, n int) (r retryTimes) {
	file := fmt.Appendf(nil, `{"metadata": {"generateName": "bench-"}, "spec": {"entrypoint": "main",
		"arguments": {"parameters": [{"name": "program", "value": "/bin/false"}]}, "templates": [
		{"name": "main", "steps": [[{"name": "each", "template": "t", "withSequence": {"count": %d}}]]},
		{"name": "t", "container": {"command": ["{{workflow.parameters.program}}"]}}]}}`, n)
	var name string
	r.first = lab.Timed(func() {
		name = a.Submit(lab.Workflow{File: file})
		lab.Expect(a.Wait(name), api.Failed, 0, n)
	})
	options := api.RetryOptions{Parameters: []api.Parameter{{Name: "program", Value: "/bin/true"}}}
	r.acknowledged = lab.Timed(func() { lab.Must(a.API.Retry(l.Ctx, name, options)) })
	r.rerun = r.acknowledged + lab.Timed(func() { lab.Expect(a.Wait(name), api.Succeeded, n, n) })
	return r
}

// retry measures how fast a retry of many failed steps is acknowledged, and how long the rerun takes.
func retry(l *lab.Lab) {
	var small, large, first, rerun, slowdown []float64
	for range min(l.Rounds, slowRounds) {
		l.Scope(func() {
			a := l.Dev("raw_exec")
			for range 9 {
				small = append(small, failAndRetry(l, a, 1).acknowledged)
			}
			r := failAndRetry(l, a, l.Size(retriedSteps))
			large, slowdown = append(large, r.acknowledged), append(slowdown, r.rerun/r.first)
			first, rerun = append(first, r.first), append(rerun, r.rerun)
		})
	}
	l.Report(lab.Figure{
		What: "Retry of 8,000 failed steps, acknowledged", Value: lab.Median(large) / lab.Median(small), Unit: "× a one-step retry", AtMost: new(3.0),
		Detail: fmt.Sprintf("%s; one step %s", lab.Millis(lab.Median(large)), lab.Millis(lab.Median(small))),
	})
	l.Report(lab.Figure{
		What: "Retry of 8,000 failed steps, rerun", Value: lab.Median(slowdown), Unit: "× the first run", AtMost: new(1.3),
		Detail: fmt.Sprintf("%s s; first run %s s", lab.Number(lab.Median(rerun)), lab.Number(lab.Median(first))),
	})
}
