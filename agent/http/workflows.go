package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var workflowRoutes = []Route{
	route("POST /v1/workflows", "submitWorkflow", NeedsSubmit, withFile(submit(transport.WorkflowSubmit), manifestMedia...),
		"Submit a workflow. The file holds exactly one Workflow, and any other objects, which are created where absent. "+
			"The workflow runs the file's templates. A stored ConfigMap or Secret with other values gets 409, unless only a semaphore's limit differs. "+
			"A namespace in the file wins. A bad file gets 400 with all its `faults`.",
		param("apply", offByDefault, "Also updates the file's stored objects, and needs the rights of `/v1/apply`."), fileParam, failFastParam),
	route("GET /v1/workflows", "listWorkflows", NeedsRead, pages(listWorkflows), "List workflows, newest first", filterParams...),
	route("GET /v1/workflow/{name}", "getWorkflow", NeedsRead, Handler{Reply: jsonOf[*api.Workflow](), serve: getWorkflow}, "Read a workflow, in Argo's shape", partParams...),
	route("GET /v1/workflow/{name}/why", "explainWorkflow", NeedsRead, replies(explain), "Say what a workflow's unfinished steps wait for"),
}

var jobRoutes = []Route{
	route("POST /v1/jobs", "submitJob", NeedsSubmit, withFile(submit(transport.WorkflowSubmitJob), "text/plain"),
		"Submit a Nomad batch job, in HCL. A finished workflow of the job's name moves to the archive.", fileParam, failFastParam),
	route("GET /v1/job/{name}/allocations", "listJobAllocations", NeedsRead, Handler{Reply: jsonOf[[]view.NomadAllocation](), serve: listJobAllocations},
		"List a job's allocations for Nomad's clients. An absent job has none."),
}

var (
	manifestMedia = []string{"application/yaml", "application/json"}
	fileParam     = param("file", `{"type": "string", "default": "request"}`, "What faults call the file.")
	failFastParam = param("failFastStrategy", `{"type": "string", "enum": ["Wait", "Stop", "Terminate"]}`, "Overrides that field of the spec.")
)

func submit(method transport.Method[msg.FileRequest, msg.ActionReply]) func(*call) (*api.Workflow, error) {
	return func(c *call) (*api.Workflow, error) {
		request := c.fileRequest()
		request.FailFastStrategy, request.Apply = c.Query.Get("failFastStrategy"), c.Flag("apply", false)
		return act(c, method, request)
	}
}

func listWorkflows(c *call) ([]api.WorkflowSummary, error) {
	request := &msg.WorkflowsRequest{ListRequest: *c.listRequest(), Archived: c.archived(), WorkflowFilter: c.workflowFilter()}
	return askPage(c, transport.WorkflowList, request, func(w msg.ListedWorkflow) api.WorkflowSummary { return view.Summary(w.Header, w.Spec) })
}

// partParams choose the parts of a workflow that a read returns.
var partParams = []Parameter{
	param("nodes", onByDefault, "If false, `status.nodes` is left out."),
	param("spec", onByDefault, "If false, the spec is left out. Without both, the read costs the same at any size."),
}

func getWorkflow(c *call) error {
	withSpec := c.Flag("spec", true)
	found, err := c.OpenWorkflow(msg.WorkflowRequest{
		WorkflowRef: c.workflowRef(), Steps: c.Flag("nodes", true), Brief: !withSpec, QueryOptions: c.queryOptions(),
	})
	c.noteMeta(found, err)
	if err != nil || found.Detail == nil {
		return c.noWorkflow(err)
	}
	defer found.Close()
	workflow, nodes, err := c.Show(found)
	if err == nil && !withSpec {
		workflow.Spec = nil
	}
	return c.Reply(found.Whole(workflow, nodes), err)
}

func explain(c *call) (*api.Why, error) {
	reply, err := ask(c, transport.WorkflowWhy, &msg.WhyRequest{WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions()})
	if err != nil || reply.Why == nil {
		return nil, c.noWorkflow(err)
	}
	return new(view.Why(reply.Why)), nil
}

// listJobAllocations is listWorkflowAllocations for Nomad's clients, which expect the whole list and their own headers.
func listJobAllocations(c *call) error {
	request := msg.StepsRequest{WorkflowRef: c.workflowRef(), QueryOptions: c.queryOptions()}
	page, err := ask(c, transport.WorkflowAllocations, new(request))
	if err != nil {
		return err
	}
	c.setMeta("X-Nomad-", page.QueryMeta)
	job := page.Header
	return c.Reply(wire.Array(func(add func(any) error) error {
		for {
			for _, step := range page.Items {
				if err := add(view.JobAllocation(job, step)); err != nil {
					return err
				}
			}
			if page.Next == "" {
				return nil
			}
			request.After, request.Index = page.Next, 0 // The wait is over.
			if page, err = wire.Ask(c.Exchange, transport.WorkflowAllocations, new(request)); err != nil {
				return err
			}
			if page.Header == nil || page.Header.ID != job.ID {
				return msg.Errorf(msg.CodeUnavailable, "the job was removed or replaced while its allocations were listed")
			}
		}
	}), nil)
}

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
	return lists.Map(parameters, func(p api.Parameter) structs.NamedText { return structs.NamedText{Name: p.Name, Text: p.Value} })
}
