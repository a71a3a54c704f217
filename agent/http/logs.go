package http

import (
	"encoding/json"
	"net/http"

	"github.com/weirflow/weir/agent/tail"
	"github.com/weirflow/weir/api"
)

func streamLogs(c *call) error {
	request := tail.Request{
		WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions(),
		Step: c.query.Get("step"), Follow: c.flag("follow", false),
	}
	if c.query.Get("tail") != "" {
		request.Last = new(c.count("tail"))
	}
	if c.bad != nil {
		return c.bad
	}
	stream, meta, err := tail.Open(c.context(), c.Servers, request)
	if meta.Index != 0 {
		c.setMeta(meta)
	}
	if err != nil {
		return err
	}

	// A stream has no write deadline: its reader may be a pager that somebody has left open.
	c.writer.Header().Set("Content-Type", "application/x-ndjson")
	out := lineWriter{newEncoder(c.writer), http.NewResponseController(c.writer)}
	if err := stream.Copy(c.context(), out); err != nil {
		// If the failure is the connection's, there is nobody to tell.
		_ = out.encoder.Encode(struct {
			Error *api.Error `json:"error"`
		}{apiError(c.classify(err))})
	}
	return nil
}

// lineWriter sends one JSON object a line.
type lineWriter struct {
	encoder *json.Encoder
	*http.ResponseController
}

func (w lineWriter) Line(line api.LogLine) error { return w.encoder.Encode(line) }
