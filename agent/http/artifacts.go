package http

import (
	"cmp"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// listArtifacts pages by steps, so a page may be longer than its limit.
func listArtifacts(c *call) error {
	reply, err := ask(c, transport.WorkflowArtifacts, c.stepsRequest())
	if err != nil {
		return err
	}
	page := &structs.Page[api.StoredArtifact]{Next: reply.Next, QueryMeta: reply.QueryMeta}
	if reply.Header == nil {
		c.setMeta(reply.QueryMeta)
		return c.notFound("workflow")
	}
	for _, step := range reply.Items {
		for _, a := range step.OutputArtifacts {
			page.Items = append(page.Items, api.StoredArtifact{
				Seq: uint64(step.Seq), NodeID: structs.ArgoID(reply.Header.Name, step.Path), Step: reply.Header.StepName(step),
				DisplayName: reply.Header.DisplayName(step), Template: program.TemplateName(step.Template),
				Name: a.Name, File: fileOf(&a), Tree: a.IsTree(), Bytes: a.Bytes, SHA256: a.SHA256, Deleted: a.Deleted,
			})
		}
	}
	return replyPage(c, page, func(a api.StoredArtifact) api.StoredArtifact { return a })
}

// fileOf is the last part of the artifact's key.
func fileOf(a *structs.Artifact) string {
	key := a.Key
	if a.S3 != nil {
		key = a.S3.Key
	}
	return path.Base(cmp.Or(key, a.Name))
}

// getArtifact streams the stored form, part by part. A failure in the middle breaks the connection, so that no part passes for the whole.
func getArtifact(c *call) error {
	seq, err := strconv.ParseUint(c.query.Get("step"), 10, 64)
	if err != nil {
		seq = 0 // No step has it, which is said once the caller's rights are known.
	}
	request := structs.StepArtifactRequest{WorkflowRef: c.workflowRef(), Step: structs.Seq(seq), Artifact: c.query.Get("artifact"), QueryOptions: c.queryOptions()}
	reply, err := ask(c, transport.WorkflowArtifact, new(request))
	if err != nil {
		return err
	}
	c.writer.Header().Set("Content-Type", "application/octet-stream")
	c.writer.Header().Set("Content-Disposition", "attachment")
	for request.SHA256 = reply.Artifact.SHA256; err == nil; reply, err = ask(c, transport.WorkflowArtifact, new(request)) {
		_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(writeTimeout)) // The write reports a closed connection.
		if _, err := c.writer.Write(reply.Part.Data); err != nil || !reply.Part.More || c.request.Method == http.MethodHead {
			return nil
		}
		request.Offset += int64(len(reply.Part.Data))
	}
	c.Logger.Warn("a download broke off", "workflow", request.Name, "artifact", request.Artifact, "error", err)
	panic(http.ErrAbortHandler)
}
