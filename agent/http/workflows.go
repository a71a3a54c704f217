package http

import (
	"strconv"
	"strings"

	"github.com/weirflow/weir/agent/layout"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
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

func placedAllocation(p msg.PlacedStep) api.Allocation { return view.Allocation(p.Header, p.Step) }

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

func getGraph(c *call) error {
	reply, err := ask(c, transport.WorkflowSketch, &msg.SketchRequest{
		WorkflowRef: c.workflowRef(), Open: c.seqs("open"), Close: c.seqs("close"), QueryOptions: c.queryOptions(),
	})
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.Header == nil {
		return c.notFound("workflow")
	}
	graph, err := layout.Graph(reply.Header, reply.Canvas)
	if err != nil {
		return err
	}
	return c.Reply(graph)
}

func getStep(c *call) error {
	given := c.Request.PathValue("seq")
	seq, err := strconv.ParseUint(given, 10, 64)
	if err != nil {
		return msg.Errorf(msg.CodeInvalid, "%.80q is not the seq of a step", given)
	}
	reply, err := ask(c, transport.WorkflowStep, &msg.StepRequest{WorkflowRef: c.workflowRef(), Seq: structs.Seq(seq), QueryOptions: c.queryOptions()})
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	switch {
	case reply.Workflow == nil:
		return c.notFound("workflow")
	case reply.Step == nil:
		return msg.Errorf(msg.CodeNotFound, "workflow %s has no step %d", reply.Workflow.Header.Name, seq)
	}
	detail, err := view.StepDetail(reply)
	if err != nil {
		return err
	}
	return c.Reply(detail)
}

// seqs reads a parameter that names steps.
func (c *call) seqs(name string) (seqs []structs.Seq) {
	texts := c.list(name)
	if err := limits.QuerySteps.Check("?"+name+"=", len(texts)); err != nil {
		c.Faultf("%v", err)
	}
	for _, text := range texts {
		seq, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			c.Reject(name, "the seqs of steps, joined by commas")
			return nil
		}
		seqs = append(seqs, structs.Seq(seq))
	}
	return seqs
}

func (c *call) phases() []structs.Phase {
	return shapeAll(c.list("phase"), func(phase string) structs.Phase { return structs.Phase(phase) })
}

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
