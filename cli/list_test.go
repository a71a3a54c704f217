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

	"github.com/weirflow/weir/api"
)

// listInPages runs `weir list` against an agent that has five workflows, and sends at most perPage at a time.
func listInPages(t *testing.T, perPage int, args ...string) (output string, requests int) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		from, _ := strconv.Atoi(r.FormValue("after"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var page []api.WorkflowSummary
		for i := from; i < min(from+limit, from+perPage, 5); i++ {
			page = append(page, api.WorkflowSummary{Name: fmt.Sprint("w", i), Phase: api.Failed})
		}
		if next := from + len(page); next < 5 {
			w.Header().Set("X-Weir-Next", fmt.Sprint(next))
		}
		_ = json.NewEncoder(w).Encode(page)
	}))
	t.Setenv("WEIR_ADDR", agent.URL)
	var out strings.Builder
	equal(t, 0, Main(append([]string{"list"}, args...), nil, &out, io.Discard))
	agent.Close()
	return out.String(), requests
}

func TestAListReadsTheSameHoweverItIsPaged(t *testing.T) {
	for _, args := range [][]string{nil, {"-o", "name"}, {"-o", "json"}, {"-o", "yaml"}} {
		whole, _ := listInPages(t, 5, args...)
		paged, requests := listInPages(t, 2, args...)
		equal(t, whole, paged)
		equal(t, 3, requests)
	}
	text, _ := listInPages(t, 2, "-o", "json")
	var list []api.WorkflowSummary
	equal(t, nil, json.Unmarshal([]byte(text), &list))
	equal(t, 5, len(list))
}

func TestAListStopsReadingAtItsLimit(t *testing.T) {
	names, requests := listInPages(t, 2, "-o", "name", "--limit", "3")
	equal(t, "w0\nw1\nw2\n", names)
	equal(t, 2, requests)
}
