package http

import (
	"encoding/json"
	"reflect"

	"github.com/weirflow/weir/agent/tail"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
)

var logsRoute = route("GET /v1/workflow/{name}/logs", "streamLogs", NeedsRead,
	streams(streamLogs, ndjson, reflect.TypeFor[api.LogLine](), reflect.TypeFor[streamFailure]()),
	"Stream the output of a workflow's tasks. The reply has one JSON object a line, which the schema describes. It looks in the archive too.",
	param("step", anyText, "Keeps the steps with this name, display name, ID or pod name, and all below them."),
	param("follow", offByDefault, "Goes on until the workflow, or the named step, has finished."),
	param("tail", wholeNumber, "Of what each task has written so far, keeps only this many last lines."),
	param("grep", anyText, "Keeps the lines that match this regular expression, in Go's syntax. `tail` counts only those."),
	param("unfinished", offByDefault, "Also sends the text so far of lines that have no newline yet."))

const ndjson = "application/x-ndjson"

func streamLogs(c *call) error {
	request := tail.Request{
		WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions(),
		Step: c.Query.Get("step"), Follow: c.Flag("follow", false), Grep: c.Regexp("grep"), Unfinished: c.Flag("unfinished", false),
	}
	if c.Query.Get("tail") != "" {
		request.Last = new(c.count("tail"))
	}
	if c.Bad != nil {
		return c.Bad
	}
	stream, meta, err := tail.Open(c.Context(), c.Servers, request)
	c.setMeta("X-Weir-", meta)
	if err != nil {
		return err
	}

	c.Writer.Header().Set("Content-Type", ndjson)
	out := lineWriter{wire.NewEncoder(c.Stream()), c.Stream()}
	if err := stream.Copy(c.Context(), out); err != nil {
		// This write fails if the connection has, and then there is nobody to tell.
		_ = out.encoder.Encode(streamFailure{apiError(c.Classify(err))})
	}
	return nil
}

// streamFailure is the last line of a stream that has failed midway.
type streamFailure struct {
	Error *api.Error `json:"error"`
}

// lineWriter sends one JSON object a line.
type lineWriter struct {
	encoder *json.Encoder
	wire.Stream
}

func (w lineWriter) Line(line tail.Line) error { return w.encoder.Encode(line.LogLine) }
