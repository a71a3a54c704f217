package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// listJobAllocations is listWorkflowAllocations for Nomad's clients, which expect the whole list and their own headers.
func listJobAllocations(c *call) error {
	reply, err := ask(c, transport.WorkflowAllocations, &msg.StepsRequest{
		WorkflowRef: c.workflowRef(), Unpaged: true, QueryOptions: c.queryOptions(),
	})
	if err != nil {
		return err
	}
	c.setMetaAs("X-Nomad-", reply.QueryMeta)
	return replyPage(c, &reply.Page, func(s *structs.Step) view.NomadAllocation { return view.JobAllocation(reply.Header, s) })
}
