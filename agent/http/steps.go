package http

import (
	"strconv"

	"github.com/weirflow/weir/agent/layout"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var stepRoutes = []Route{
	route("GET /v1/workflow/{name}/steps", "listSteps", NeedsRead, pages(listSteps), "List a workflow's steps", stepParams...),
	route("GET /v1/workflow/{name}/step/{seq}", "getStep", NeedsRead, replies(getStep), "Read one step, with its values, its attempts and what it waits for"),
	route("GET /v1/workflow/{name}/graph", "getGraph", NeedsRead, replies(getGraph), "Draw a workflow", graphParams...),
	route("GET /v1/workflow/{name}/allocations", "listWorkflowAllocations", NeedsRead, pages(listWorkflowAllocations),
		"List a workflow's allocations, live and finished. An absent workflow has none."),
	route("GET /v1/allocations", "listAllocations", NeedsRead, listOf(transport.AllocationList, apiAllocation), "List the live allocations"),
	route("GET /v1/workflow/{name}/artifacts", "listArtifacts", NeedsRead, pages(listArtifacts), "List what a workflow's tasks have saved. `limit` counts steps."),
	route("GET /v1/workflow/{name}/artifact", "downloadArtifact", NeedsRead, streams(getArtifact, "application/octet-stream"),
		"Download an artifact, as it is stored. An unpacked folder comes as a tarball. It looks in the archive too.",
		Parameter{Name: "seq", Schema: wholeNumber, Description: "The `seq` of the step that saved it.", Required: true},
		Parameter{Name: "artifact", Schema: anyText, Description: "Its name.", Required: true}, staleParam).stateless(),
	logsRoute,
}

func (c *call) stepsRequest() *msg.StepsRequest {
	list := c.listRequest()
	return &msg.StepsRequest{WorkflowRef: c.workflowRef(), PageOptions: list.PageOptions, QueryOptions: list.QueryOptions}
}

var stepParams = []Parameter{
	param("fold", wholeNumber, "Lists the steps unpaged and depth first. A step with more children than this lists only a few, and has `counts.folded`."),
	param("open", anyText, "With `fold`, the steps with these seqs, joined by commas, list up to 300 children."),
	param("parent", wholeNumber, "Without `fold`, keeps the children of the step with this `seq`."),
	param("phase", anyText, "Without `fold`, keeps these phases, joined by commas."),
}

func listSteps(c *call) (_ []api.Step, err error) {
	var reply *msg.StepsReply
	if c.Query.Has("fold") {
		reply, err = ask(c, transport.WorkflowOutline, &msg.OutlineRequest{
			WorkflowRef: c.workflowRef(), Fold: c.count("fold"), Open: c.seqs("open"), QueryOptions: c.queryOptions(),
		})
	} else {
		request := c.stepsRequest()
		request.Parent, request.Phases = structs.Seq(c.count("parent")), c.phases()
		reply, err = ask(c, transport.WorkflowSteps, request)
	}
	if err != nil || reply.Header == nil {
		return nil, c.noWorkflow(err)
	}
	c.setNext(reply.Next)
	return lists.Map(reply.Items, func(s *structs.Step) api.Step { return view.Step(reply.Header, s, reply.Folded[s.Seq]) }), nil
}

func getStep(c *call) (none api.StepDetail, _ error) {
	given := c.Request.PathValue("seq")
	seq, err := strconv.ParseUint(given, 10, 64)
	if err != nil {
		return none, msg.Errorf(msg.CodeInvalid, "%.80q is not the seq of a step", given)
	}
	reply, err := ask(c, transport.WorkflowStep, &msg.StepRequest{WorkflowRef: c.workflowRef(), Seq: structs.Seq(seq), QueryOptions: c.queryOptions()})
	if err != nil || reply.Workflow == nil {
		return none, c.noWorkflow(err)
	}
	if reply.Step == nil {
		return none, msg.Errorf(msg.CodeNotFound, "workflow %s has no step %d", reply.Workflow.Header.Name, seq)
	}
	return view.StepDetail(reply)
}

var graphParams = []Parameter{
	param("open", anyText, "Unfolds the steps with these seqs, joined by commas."),
	param("close", anyText, "Folds the steps with these seqs, joined by commas."),
}

func getGraph(c *call) (api.Graph, error) {
	reply, err := ask(c, transport.WorkflowSketch, &msg.SketchRequest{
		WorkflowRef: c.workflowRef(), Open: c.seqs("open"), Close: c.seqs("close"), QueryOptions: c.queryOptions(),
	})
	if err != nil || reply.Header == nil {
		return api.Graph{}, c.noWorkflow(err)
	}
	return layout.Graph(reply.Header, reply.Canvas)
}

func listWorkflowAllocations(c *call) ([]api.Allocation, error) {
	return askAs(c, transport.WorkflowAllocations, c.stepsRequest(), func(reply *msg.StepsReply) []api.Allocation {
		c.setNext(reply.Next)
		return lists.Map(reply.Items, func(s *structs.Step) api.Allocation { return view.Allocation(reply.Header, s) })
	})
}

func apiAllocation(p msg.PlacedStep) api.Allocation { return view.Allocation(p.Header, p.Step) }

// listArtifacts pages by steps, so a page may be longer than its limit.
func listArtifacts(c *call) ([]api.StoredArtifact, error) {
	reply, err := ask(c, transport.WorkflowArtifacts, c.stepsRequest())
	if err != nil || reply.Header == nil {
		return nil, c.noWorkflow(err)
	}
	c.setNext(reply.Next)
	artifacts := []api.StoredArtifact{}
	for _, step := range reply.Items {
		for _, a := range step.OutputArtifacts {
			artifacts = append(artifacts, api.StoredArtifact{
				Seq: uint64(step.Seq), StepID: structs.ArgoID(reply.Header.Name, step.Path), Step: reply.Header.StepName(step),
				DisplayName: reply.Header.DisplayName(step), Template: program.TemplateName(step.Template),
				Name: a.Name, File: a.File(), Tree: a.IsTree(), Bytes: a.Bytes, SHA256: a.SHA256, Deleted: a.Deleted,
			})
		}
	}
	return artifacts, nil
}

func getArtifact(c *call) error {
	seq, err := strconv.ParseUint(c.Query.Get("seq"), 10, 64)
	if err != nil {
		seq = 0 // No step has this number, so the servers answer 404 once they have checked the caller's rights.
	}
	return c.SendArtifact(msg.StepArtifactRequest{
		WorkflowRef: c.workflowRef(), Step: structs.Seq(seq), Artifact: c.Query.Get("artifact"), QueryOptions: c.queryOptions(),
	})
}
