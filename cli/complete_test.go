package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/complete"
)

func TestEveryArgumentHasACompleter(t *testing.T) {
	a := quietApp()
	for commands := []*cobra.Command{a.root()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		cmd := commands[0]
		words, _ := complete.Placeholders(cmd)
		for _, word := range words {
			if cmd.ValidArgsFunction == nil && complete.ForArgument(a.Env, cmd, word) == nil {
				t.Errorf("argumentCompleter does not know the %s of %s", word, cmd.CommandPath())
			}
		}
	}
}

func TestCompletingAmongManyWorkflowsTakesOneSmallPage(t *testing.T) {
	var asked []string
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.RequestURI)
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		page := make([]api.WorkflowSummary, limit)
		for i := range page {
			page[i].Name = fmt.Sprint("nightly-", i)
		}
		w.Header().Set("X-Weir-Next", "more")
		_ = json.NewEncoder(w).Encode(page)
	}))
	t.Setenv("WEIR_ADDR", agent.URL)
	var out strings.Builder
	equal(t, 0, Main([]string{cobra.ShellCompNoDescRequestCmd, "get", "-n", "team", "n"}, nil, &out, io.Discard))
	agent.Close()
	equal(t, []string{"/v1/workflows?limit=201&namespace=team&prefix=n&stale=true"}, asked)
	// What was typed is offered too, so that the shell does not make "nightly-" of it.
	equal(t, []string{"nightly-199", "n", ":36"}, strings.Fields(out.String())[199:])
}
