package ui

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestLogsShowRetriesProgressBarsAndMatches(t *testing.T) {
	a, b := dev(t, "/")
	gate := a.Gate("gate")
	a.Submit(`metadata: {name: bar}
spec:
  entrypoint: main
  templates:
    - name: main
      retryStrategy: {limit: 1}
      container: {command: [sh, -c, 'echo try {{retries}}; test {{retries}} = 1 || exit 1; printf "10%%\r20%%"; read -r _ < ` + a.Dir + `/gate; printf "\rdone\n"']}
`)
	b.visit("/ui/workflow/default/bar?tab=logs")
	b.sees(".all-logs .line", "retry 1", "20%")
	b.counts(2, ".all-logs .retry")
	gate.Pass(1)
	b.sees(".all-logs .line", "done")
	b.counts(3, ".all-logs .line")

	b.fill("input[name=grep]", "try [0]")
	b.press(kb.Enter)
	b.sees(".all-logs .line:only-child", "try 0")
	b.visit("/ui/workflow/default/bar?tab=logs&grep=(")
	b.sees(".all-logs", "missing closing )")
}
