package http

import (
	"encoding/json"

	"github.com/weirflow/weir/agent/tail"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
)

func streamLogs(c *call) error {
	request := tail.Request{
		WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions(),
		Step: c.Query.Get("step"), Follow: c.Flag("follow", false),
	}
	if c.Query.Get("tail") != "" {
		request.Last = new(c.count("tail"))
	}
	if c.Bad != nil {
		return c.Bad
	}
	stream, meta, err := tail.Open(c.Context(), c.Servers, request)
	if meta.Index != 0 {
		c.setMeta(meta)
	}
	if err != nil {
		return err
	}

	c.Writer.Header().Set("Content-Type", "application/x-ndjson")
	out := lineWriter{wire.NewEncoder(c.Stream()), c.Stream()}
	if err := stream.Copy(c.Context(), out); err != nil {
		// If the failure is the connection's, there is nobody to tell.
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
