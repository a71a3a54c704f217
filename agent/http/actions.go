package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var actionRoutes = []Route{
	route("DELETE /v1/workflow/{name}", "deleteWorkflow", NeedsSubmit, plainAction(transport.WorkflowDelete),
		"Delete a workflow. Its name is free at once. Its tasks are terminated and its rows removed in the background."),
	route("POST /v1/workflow/{name}/stop", "stopWorkflow", NeedsSubmit, withOptions(stop), "End a workflow's tasks, and run its exit handlers"),
	route("POST /v1/workflow/{name}/terminate", "terminateWorkflow", NeedsSubmit, plainAction(transport.WorkflowTerminate),
		"End a workflow's tasks, without exit handlers"),
	route("POST /v1/workflow/{name}/suspend", "suspendWorkflow", NeedsSubmit, plainAction(transport.WorkflowSuspend), "Let no further step start"),
	route("POST /v1/workflow/{name}/resume", "resumeWorkflow", NeedsSubmit, withOptions(resume),
		"Resume a suspended workflow, or else its waiting suspend steps"),
	route("POST /v1/workflow/{name}/set", "setSteps", NeedsSubmit, withOptions(set), "Change waiting suspend steps"),
	route("POST /v1/workflow/{name}/retry", "retryWorkflow", NeedsSubmit, withOptions(retry),
		"Run the failed parts of a workflow again. It answers before the steps are reset, with `status.resetting`. It looks in the archive too."),
	route("POST /v1/workflow/{name}/resubmit", "resubmitWorkflow", NeedsSubmit, withOptions(resubmit),
		"Start a new workflow from this one's spec. It answers with the new one. It looks in the archive too."),
}

// act calls a method that writes to a workflow, and returns the workflow with the write's warnings.
func act[Request any](c *call, method transport.Method[Request, msg.ActionReply], request *Request) (*api.Workflow, error) {
	reply, err := ask(c, method, request)
	if err != nil {
		return nil, err
	}
	workflow, err := view.Workflow(reply.Workflow)
	if err != nil {
		return nil, err
	}
	workflow.Warnings = apiFaults(reply.Warnings)
	return workflow, nil
}

// plainAction serves an action that has no options.
func plainAction(method transport.Method[msg.ObjectRequest, msg.ActionReply]) Handler {
	return withOptions(func(c *call, _ noOptions) (*api.Workflow, error) { return act(c, method, c.objectRequest()) })
}

// stop stops the workflow. With a selector it only fails the suspend steps that match, and the workflow goes on.
func stop(c *call, o api.StopOptions) (*api.Workflow, error) {
	switch {
	case o.NodeFieldSelector != "":
		return set(c, api.SetOptions{NodeFieldSelector: o.NodeFieldSelector, Phase: api.Failed, Message: o.Message})
	case o.Message != "":
		return nil, msg.Errorf(msg.CodeInvalid, "a message is for the steps that a nodeFieldSelector matches, and there is none")
	}
	return act(c, transport.WorkflowStop, c.objectRequest())
}

func resume(c *call, o api.ResumeOptions) (*api.Workflow, error) {
	switch {
	case o.SuspensionOnly && o.NodeFieldSelector != "":
		return nil, msg.Errorf(msg.CodeInvalid, "suspensionOnly leaves every step waiting, so it takes no nodeFieldSelector")
	case o.SuspensionOnly:
		return act(c, transport.WorkflowUnsuspend, c.objectRequest())
	case o.NodeFieldSelector != "":
		return set(c, api.SetOptions{NodeFieldSelector: o.NodeFieldSelector, Phase: api.Succeeded})
	}
	return act(c, transport.WorkflowResume, c.objectRequest())
}

func set(c *call, o api.SetOptions) (*api.Workflow, error) {
	setting := structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.Phase(o.Phase), Message: o.Message, Outputs: namedTexts(o.OutputParameters)}
	return act(c, transport.WorkflowSet, &msg.SetRequest{ObjectRequest: *c.objectRequest(), Setting: setting})
}

func retry(c *call, o api.RetryOptions) (*api.Workflow, error) {
	return act(c, transport.WorkflowRetry, &msg.RetryRequest{
		ObjectRequest: *c.objectRequest(), RestartSuccessful: o.RestartSuccessful, Selector: o.NodeFieldSelector, Parameters: namedTexts(o.Parameters),
	})
}

func resubmit(c *call, o api.ResubmitOptions) (*api.Workflow, error) {
	return act(c, transport.WorkflowResubmit, &msg.ResubmitRequest{
		ObjectRequest: *c.objectRequest(), Memoized: o.Memoized, Parameters: namedTexts(o.Parameters),
	})
}

func namedTexts(parameters []api.Parameter) []structs.NamedText {
	return convertAll(parameters, func(p api.Parameter) structs.NamedText { return structs.NamedText{Name: p.Name, Text: p.Value} })
}
