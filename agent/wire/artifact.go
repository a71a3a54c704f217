package wire

import (
	"mime"
	"net/http"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// SendArtifact streams an artifact's stored form, part by part. A task wrote it, so a browser saves it and never runs it.
func (x *Exchange) SendArtifact(request msg.StepArtifactRequest) error {
	reply, err := Ask(x, transport.WorkflowArtifact, new(request))
	if err != nil {
		return err
	}
	header := x.Writer.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": reply.Artifact.File()}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	request.Step, request.ArgoID, request.SHA256 = reply.Step, "", reply.Artifact.SHA256
	for ; err == nil; reply, err = Ask(x, transport.WorkflowArtifact, new(request)) {
		x.Allow(limits.ReplyTimeout)
		if _, err := x.Writer.Write(reply.Part.Data); err != nil || !reply.Part.More || x.Request.Method == http.MethodHead {
			return nil
		}
		request.Offset += int64(len(reply.Part.Data))
	}
	x.BreakOff(err)
	return nil
}
