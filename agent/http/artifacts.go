package http

import (
	"strconv"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// listArtifacts pages by steps, so a page may be longer than its limit.
func listArtifacts(c *call) error {
	reply, err := ask(c, transport.WorkflowArtifacts, c.stepsRequest())
	if err != nil {
		return err
	}
	page := &msg.Page[api.StoredArtifact]{Next: reply.Next, QueryMeta: reply.QueryMeta}
	if reply.Header == nil {
		c.setMeta(reply.QueryMeta)
		return c.notFound("workflow")
	}
	for _, step := range reply.Items {
		for _, a := range step.OutputArtifacts {
			page.Items = append(page.Items, api.StoredArtifact{
				Seq: uint64(step.Seq), StepID: structs.ArgoID(reply.Header.Name, step.Path), Step: reply.Header.StepName(step),
				DisplayName: reply.Header.DisplayName(step), Template: program.TemplateName(step.Template),
				Name: a.Name, File: a.File(), Tree: a.IsTree(), Bytes: a.Bytes, SHA256: a.SHA256, Deleted: a.Deleted,
			})
		}
	}
	return replyPage(c, page, func(a api.StoredArtifact) api.StoredArtifact { return a })
}

func getArtifact(c *call) error {
	seq, err := strconv.ParseUint(c.Query.Get("seq"), 10, 64)
	if err != nil {
		seq = 0 // No step has it, which is said once the caller's rights are known.
	}
	return c.SendArtifact(msg.StepArtifactRequest{
		WorkflowRef: c.workflowRef(), Step: structs.Seq(seq), Artifact: c.Query.Get("artifact"), QueryOptions: c.queryOptions(),
	})
}
