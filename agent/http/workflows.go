package http

import (
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// inArchive serves a route of workflows from the archive.
func inArchive(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		c.archived = true
		return serve(c)
	}
}

func getWorkflow(c *call) error {
	withSpec := c.Flag("spec", true)
	reply, err := ask(c, transport.WorkflowGet, &msg.WorkflowRequest{
		WorkflowRef: c.workflowRef(), Steps: c.Flag("nodes", true), Brief: !withSpec, QueryOptions: c.queryOptions(),
	})
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.Workflow == nil {
		return c.notFound("workflow")
	}
	workflow, err := view.Workflow(reply.Workflow)
	if err != nil {
		return err
	}
	if !withSpec {
		workflow.Spec = nil
	}
	return c.Reply(workflow)
}

func listWorkflows(c *call) error {
	page, err := ask(c, transport.WorkflowList, &msg.WorkflowsRequest{
		ListRequest: *c.listRequest(),
		WorkflowFilter: msg.WorkflowFilter{
			Phases:   c.phases(),
			Prefix:   c.Query.Get("prefix"),
			Contains: c.Query.Get("contains"),
			Selector: strings.Join(c.Query["selector"], ","),
		},
		Archived: c.archived,
	})
	if err != nil {
		return err
	}
	return replyPage(c, page, func(w msg.ListedWorkflow) api.WorkflowSummary { return view.Summary(w.Header, w.Spec) })
}

func listSteps(c *call) error {
	var reply *msg.StepsReply
	var err error
	if c.Query.Has("fold") {
		reply, err = ask(c, transport.WorkflowOutline, &msg.OutlineRequest{
			WorkflowRef: c.workflowRef(), Fold: c.count("fold"), Open: c.seqs("open"), QueryOptions: c.queryOptions(),
		})
	} else {
		request := c.stepsRequest()
		request.Parent, request.Phases = structs.Seq(c.count("parent")), c.phases()
		reply, err = ask(c, transport.WorkflowSteps, request)
	}
	if err != nil {
		return err
	}
	if reply.Header == nil {
		c.setMeta(reply.QueryMeta)
		return c.notFound("workflow")
	}
	return replyPage(c, &reply.Page, func(s *structs.Step) api.Step { return view.Step(reply.Header, s, reply.Folded[s.Seq]) })
}

func listWorkflowAllocations(c *call) error {
	reply, err := ask(c, transport.WorkflowAllocations, c.stepsRequest())
	if err != nil {
		return err
	}
	return replyPage(c, &reply.Page, func(s *structs.Step) api.Allocation { return view.Allocation(reply.Header, s) })
}

func (c *call) stepsRequest() *msg.StepsRequest {
	return &msg.StepsRequest{WorkflowRef: c.workflowRef(), PageOptions: c.pageOptions(), QueryOptions: c.queryOptions()}
}

func explain(c *call) error {
	reply, err := ask(c, transport.WorkflowWhy, &msg.WhyRequest{WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions()})
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.Why == nil {
		return c.notFound("workflow")
	}
	return c.Reply(view.Why(reply.Why))
}
