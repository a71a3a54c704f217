package argo

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
)

const transcriptFile = "testdata/requests.json"

// command is a command line of the scenario, with the requests that it made and the status that each got.
type command struct {
	Line     string    `json:"argo"`
	Requests []request `json:"requests"`
}

type request struct {
	Method string `json:"method"`
	Target string `json:"target"`
	Accept string `json:"accept,omitempty"`
	Body   string `json:"body,omitempty"`
	Status int    `json:"status"`
}

// writeTranscript gives each command a line.
func writeTranscript(t *testing.T, commands []command) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, c := range commands {
		if err := encoder.Encode(c); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(transcriptFile, text.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestTheCLIsRequests(t *testing.T) {
	text, err := os.ReadFile(transcriptFile)
	if err != nil {
		t.Fatal(err)
	}
	s, transcript, known := newScenario(t), json.NewDecoder(bytes.NewReader(text)), placeholders{}
	s.run(func(_ int, line string) outcome {
		t.Helper()
		var c command
		if err := transcript.Decode(&c); err != nil || c.Line != line {
			t.Fatalf("the transcript has %q, not %q (%v); run TestTheRealCLI with -record", c.Line, line, err)
		}
		o := outcome{t: t, line: line, replayed: true}
		for _, r := range c.Requests {
			r.Target, r.Body = known.expand(r.Target), known.expand(r.Body)
			status, reply := s.send(r)
			if status != r.Status {
				t.Fatalf("argo %s: %s %s got %d, want %d: %s", line, r.Method, r.Target, status, r.Status, reply)
			}
			known.learn(reply)
			o.text += string(reply)
		}
		return o
	})
}

// send makes a request of the follower. Like the CLI, it reads a watch until the workflow has finished.
func (s *scenario) send(r request) (status int, reply []byte) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	sent, err := http.NewRequestWithContext(ctx, r.Method, "https://"+s.follower.Address+r.Target, strings.NewReader(r.Body))
	if err != nil {
		return http.StatusBadGateway, []byte(err.Error())
	}
	sent.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Accept": {r.Accept}}
	response, err := s.transport.RoundTrip(sent)
	if err != nil {
		return http.StatusBadGateway, []byte(err.Error())
	}
	defer response.Body.Close()
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadBytes('\n')
		var event struct {
			Result struct{ Object api.Workflow }
		}
		_ = json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &event) // Most lines are no events.
		reply = append(reply, line...)
		switch {
		case err == io.EOF || !event.Result.Object.Status.FinishedAt.IsZero():
			return response.StatusCode, reply
		case err != nil:
			return http.StatusBadGateway, fmt.Append(reply, err)
		}
	}
}

// placeholders maps placeholders to the values that differ from run to run: generated names, UIDs, versions and cursors.
type placeholders map[string]string

// learn records the values in a reply.
func (n placeholders) learn(reply []byte) {
	type object struct {
		Metadata struct {
			api.Metadata
			Continue string
		}
	}
	var top struct {
		object
		Items []object
	}
	_ = json.Unmarshal(reply, &top) // Streams and artifacts are not JSON objects, and have no such values.
	if cursor := top.Metadata.Continue; cursor != "" {
		n["<cursor>"] = cursor
	}
	for _, o := range append(top.Items, top.object) {
		m := o.Metadata
		if m.UID == "" {
			continue
		}
		if m.GenerateName != "" && strings.HasPrefix(m.Name, m.GenerateName) {
			n["<"+m.GenerateName+">"] = m.Name
		} else {
			n["<uid-of-"+m.Name+">"] = m.UID
		}
	}
	if m := top.Metadata; m.UID != "" {
		n["<version>"] = fmt.Sprintf(`"resourceVersion":%q`, m.ResourceVersion)
	}
}

// insert replaces each known value by its placeholder.
func (n placeholders) insert(text string) string {
	for placeholder, value := range n {
		text = strings.ReplaceAll(text, value, placeholder)
	}
	return text
}

// expand replaces each placeholder by its value.
func (n placeholders) expand(text string) string {
	for placeholder, value := range n {
		text = strings.ReplaceAll(text, placeholder, value)
	}
	return text
}
