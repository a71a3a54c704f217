package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// StreamNotice is the stream of a line in which Weir says why it cannot read a task's log from its node.
const StreamNotice = "weir"

// The sources of a line whose node could not give it.
const (
	// SourceRepository is the copy that archiveLogs saved. That is plain text, so all its lines have the stream stdout, and the time of the task's end.
	SourceRepository = "repository"
	// SourceWorkflow is the end of a failed task's log, which the servers keep with the workflow.
	SourceWorkflow = "workflow"
)

// LogLine is one line of a task's output.
type LogLine struct {
	Time time.Time `json:"time"`
	// Step is the step's name and DisplayName its short form.
	Step        string `json:"step"`
	DisplayName string `json:"displayName"`
	// Stream is stdout, stderr or StreamNotice.
	Stream string `json:"stream"`
	// Text is the line without its end.
	Text string `json:"text"`
	// Raw is sent only for a line that is not valid UTF-8, which a JSON string cannot carry. Client.Logs puts it in Text.
	Raw []byte `json:"raw,omitempty"`
	// AfterGap is set if the task's lines before this one were dropped, because its log outgrew what a node keeps.
	AfterGap bool `json:"afterGap,omitempty"`
	// Partial is set if the main container's line was longer than 64 KiB, and goes on in its next line of the same stream.
	Partial bool `json:"partial,omitempty"`
	// Unfinished is set on the text so far of a line that has no newline yet, such as a progress bar. Such lines are sent only on request.
	// The step's next line of the same stream replaces it, and an unfinished line without text only takes it back.
	Unfinished bool `json:"unfinished,omitempty"`
	// Retries has the number of the attempt, from 0, of each retryStrategy that the task ran under, outermost first.
	Retries []int `json:"retries,omitempty"`
	// Rerun is the number of the manual retry of the workflow that started the task, or 0 for its first run.
	Rerun int `json:"rerun,omitempty"`
	// Source is SourceRepository or SourceWorkflow if the line does not come from the task's node.
	Source string `json:"source,omitempty"`
	// Complete is set on a notice if no line is missing, because all come from another source.
	Complete bool `json:"complete,omitempty"`
}

// LastState returns the text after the line's last carriage return, which is the latest state of a progress bar.
func (l LogLine) LastState() string {
	text := strings.TrimRight(l.Text, "\r")
	return text[strings.LastIndexByte(text, '\r')+1:]
}

// LogOptions select lines of a workflow's logs.
type LogOptions struct {
	// Step is a step's name, display name, ID or pod name. It selects all tasks below that step.
	Step string
	// Follow goes on until the workflow, or Step, has finished.
	Follow bool
	// Tail, if set, keeps only this many of the last lines that each task has written so far.
	Tail *int
	// Grep, if set, keeps only the lines that match this regular expression, in Go's syntax. Tail counts only those.
	Grep string
	// Unfinished adds the lines that have no newline yet; see LogLine.Unfinished.
	Unfinished bool
	// Archived looks only in the archive, where a UID is a name too. Otherwise the archive is the second place to look.
	Archived bool
	// Idle, if set, is called whenever the next line has yet to be received. It is the time to flush buffered output.
	Idle func()
}

// Logs yields the output of a workflow's tasks. It ends after an error. If the stream was cut off, that error matches ErrUnavailable.
func (c *Client) Logs(ctx context.Context, workflow string, options LogOptions) iter.Seq2[LogLine, error] {
	query := url.Values{}
	setIfAny(query, "step", options.Step)
	setIfAny(query, "grep", options.Grep)
	setFlag(query, "unfinished", options.Unfinished)
	setFlag(query, "follow", options.Follow)
	if options.Tail != nil {
		query.Set("tail", strconv.Itoa(*options.Tail))
	}
	return func(yield func(LogLine, error) bool) {
		response, err := c.open(ctx, request{method: http.MethodGet, path: pathIn(options.Archived, workflow) + "/logs", query: query})
		if err != nil {
			yield(LogLine{}, err)
			return
		}
		defer response.Body.Close()
		for decoder := json.NewDecoder(bufio.NewReader(idleReader{response.Body, options.Idle})); ; {
			var item struct {
				LogLine
				Error *Error `json:"error"`
			}
			err := decoder.Decode(&item)
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(LogLine{}, failureOf(ctx, err, false))
				return
			case item.Error != nil:
				yield(LogLine{}, item.Error)
				return
			case item.Raw != nil:
				item.Text = string(item.Raw)
			}
			if !yield(item.LogLine, nil) {
				return
			}
		}
	}
}

// idleReader calls idle, if set, before each read, since any may wait.
type idleReader struct {
	io.Reader
	idle func()
}

func (r idleReader) Read(p []byte) (int, error) {
	if r.idle != nil {
		r.idle()
	}
	return r.Reader.Read(p)
}
