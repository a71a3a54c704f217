package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirflow/weir/cli/command"
)

func TestSubmitFromACronWorkflow(t *testing.T) {
	submitted := make(chan string, 1)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"kind": "CronWorkflow", "spec": {"workflowSpec": {"workflowTemplateRef": {"name": "etl"}}}}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		submitted <- string(body)
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"code": "invalid", "message": "request:1:99: no etl", "faults": [{"line": 1, "column": 99, "message": "no etl"}]}`)
	}))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)

	for flags, want := range map[string]string{"": "2", "--scheduled-time 1999-01-31T03:00:00Z": "1999-01-31T03:00:00Z"} {
		var complaint strings.Builder
		equal(t, command.ExitFailed, Main(strings.Fields("submit --from cronwf/nightly "+flags), nil, io.Discard, &complaint))
		if complaint.String() != "error: workflow nightly-…: no etl\n" {
			t.Fatalf("got %q", &complaint)
		}
		if body := <-submitted; !strings.Contains(body, `scheduled-time":"`+want) {
			t.Errorf("%s: no scheduled time in %s", flags, body)
		}
	}
	for _, flags := range []string{"--from cronwf/a --scheduled-time today", "--from template/a --scheduled-time 1999-01-31T03:00:00Z"} {
		equal(t, command.ExitUsage, Main(strings.Fields("submit "+flags), nil, io.Discard, io.Discard))
	}
}
