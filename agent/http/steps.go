package http

import (
	"strconv"

	"github.com/weirflow/weir/agent/layout"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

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
