package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// writes passes on each write as it was made.
type writes chan string

func (w writes) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestLogsComeInBatchesUnalteredAndTellOfGaps(t *testing.T) {
	stdout, first := make(writes, 10), make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/logs") {
			fmt.Fprint(w, `{"metadata":{"name":"w","namespace":"default"}}`)
			return
		}
		fmt.Fprintln(w, `{"step":"s","text":"one","afterGap":true}`)
		fmt.Fprintln(w, `{"step":"s","text":"a\ufffd","raw":"Yf8="}`)
		w.(http.Flusher).Flush()
		// The stream stays open until something has been printed.
		first <- <-stdout
	}))
	defer server.Close()
	t.Setenv("WEIR_ADDR", server.URL)

	var stderr strings.Builder
	if code := Main([]string{"logs", "w"}, nil, stdout, &stderr); code != 0 {
		t.Fatalf("exit %d: %s", code, &stderr)
	}
	equal(t, "s: one\ns: a\xff\n", <-first)
	equal(t, "note: earlier lines of s were dropped: its log outgrew what a node keeps\n", stderr.String())
}
