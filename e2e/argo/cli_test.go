package argo

import (
	"bytes"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

var record = flag.Bool("record", false, "write the requests of ARGO_CLI to "+transcriptFile)

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestTheRealCLI(t *testing.T) {
	program := os.Getenv("ARGO_CLI")
	testenv.OnRequest(t, program != "", "ARGO_CLI set to the path of an argo binary")
	s := newScenario(t)
	address, secure := s.follower.Address, "true"
	r := &recorder{scenario: s, names: placeholders{}}
	if *record {
		proxy := httptest.NewServer(r)
		defer proxy.Close()
		address, secure = proxy.Listener.Addr().String(), "false"
	}
	shell := s.With("ARGO_SERVER="+address, "ARGO_SECURE="+secure, "ARGO_HTTP1=true", "ARGO_TOKEN=Bearer "+s.token, "ARGO_NAMESPACE=team",
		"KUBECONFIG="+os.DevNull, "SSL_CERT_FILE=tls/ca.pem")
	s.run(func(code int, line string) outcome {
		t.Helper()
		r.begin(line)
		result := shell.StartWith(func(cmd *exec.Cmd) { cmd.Path = program }, strings.Fields(line)...).Wait(code)
		return outcome{t: t, line: line, text: colours.ReplaceAllString(result.Stdout+result.Stderr, "")}
	})
	if *record {
		writeTranscript(t, r.commands)
	}
}

// recorder passes requests on to the follower, and notes them.
type recorder struct {
	*scenario
	mu       sync.Mutex
	names    placeholders
	commands []command
}

func (r *recorder) begin(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commands = append(r.commands, command{Line: line})
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	body, _ := io.ReadAll(incoming.Body)
	sent := request{Method: incoming.Method, Target: incoming.URL.RequestURI(), Accept: incoming.Header.Get("Accept"), Body: string(body)}
	status, reply := r.send(sent)
	r.mu.Lock()
	defer r.mu.Unlock()
	sent.Target, sent.Body, sent.Status = r.names.insert(sent.Target), r.names.insert(sent.Body), status
	last := &r.commands[len(r.commands)-1]
	last.Requests = append(last.Requests, sent)
	r.names.learn(reply)
	w.WriteHeader(status)
	_, _ = io.Copy(w, bytes.NewReader(reply))
}
