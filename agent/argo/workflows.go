package argo

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// action is a route about one workflow. named, byUID and archived turn it into a route, each finding the workflow in its own way.
type action func(*call, structs.WorkflowRef) error

func named(act action) func(*call) error {
	return func(c *call) error { return act(c, c.workflowRef()) }
}

// archived serves an action on an archived workflow. It finds that by its UID, or else by a name in the query or the body.
func archived(act action) func(*call) error {
	return func(c *call) error {
		if c.pathValue("uid") != "" {
			return byUID(act, true)(c)
		}
		body := bodyOf[struct{ Namespace, Name string }](c)
		return act(c, structs.WorkflowRef{
			Namespace: cmp.Or(c.Query.Get("namespace"), body.Namespace, "default"), Name: cmp.Or(c.Query.Get("name"), body.Name), Archived: true,
		})
	}
}

// byUID serves an action on the workflow with the path's UID, which it looks for in all namespaces that the caller may read.
func byUID(act action, onlyArchived bool) func(*call) error {
	return func(c *call) error {
		uid := c.pathValue("uid")
		request := &msg.SearchRequest{OnlyArchived: onlyArchived}
		request.Namespace, request.UID = structs.AllNamespaces, cmp.Or(uid, emptyPart)
		page, err := ask(c, transport.WorkflowSearch, request)
		switch {
		case err != nil:
			return err
		case len(page.Items) > 0:
			return act(c, page.Items[0].Header.Ref())
		case onlyArchived:
			return msg.Errorf(msg.CodeNotFound, "archived workflow %.80s not found", uid)
		}
		return noWorkflow(uid)
	}
}

// find begins to read a workflow by name, and falls back on the archive. If uid is set, it accepts only the workflow with that UID.
// The caller closes the workflow.
func (c *call) find(ref structs.WorkflowRef, uid string, depth msg.Depth) (*wire.Workflow, error) {
	inArchive := structs.WorkflowRef{Namespace: ref.Namespace, Name: cmp.Or(uid, ref.Name), Archived: true}
	for _, ref := range []structs.WorkflowRef{ref, inArchive} {
		found, err := c.OpenWorkflow(msg.WorkflowRequest{WorkflowRef: ref, Steps: depth == msg.DepthSteps, Brief: depth == msg.DepthMetadata})
		if msg.CodeOf(err) == msg.CodeNotFound {
			return nil, msg.Errorf(msg.CodeNotFound, "%v: %v", noWorkflow(ref.Name), err)
		}
		if err != nil {
			return nil, err
		}
		if d := found.Detail; d != nil && (uid == "" || d.Header.UID == uid) {
			return found, nil
		}
		found.Close()
	}
	return nil, noWorkflow(ref.Name)
}

func getWorkflow(c *call, ref structs.WorkflowRef) error {
	fields, uid := parseFields(c.Query.Get("fields")), c.Query.Get("uid")
	if ref.Archived {
		uid = "" // The archive's route has the UID in its path.
	}
	found, err := c.find(ref, uid, fields.depth())
	if err != nil {
		return err
	}
	defer found.Close()
	return c.Reply(fields.workflow(c, found))
}

func deleteWorkflow(c *call, ref structs.WorkflowRef) error {
	_, err := write(c, transport.WorkflowDelete, new(c.objectRequest(ref)))
	return c.Reply(struct{}{}, err)
}

// act calls a method that writes to a workflow. It answers without the nodes, so that it costs the same at any size.
func act[Request any](c *call, method transport.Method[Request, msg.ActionReply], request *Request) error {
	reply, err := write(c, method, request)
	if err != nil {
		return err
	}
	return c.Reply(argoActionReply(reply))
}

func plainAction(method transport.Method[msg.ObjectRequest, msg.ActionReply]) action {
	return func(c *call, ref structs.WorkflowRef) error { return act(c, method, new(c.objectRequest(ref))) }
}

// actionOptions holds the options of all actions. Each action reads those that it knows.
type actionOptions struct {
	NodeFieldSelector, Message, Phase string
	// OutputParameters holds a JSON object.
	OutputParameters            string
	Parameters                  []string
	RestartSuccessful, Memoized bool
}

func stop(c *call, ref structs.WorkflowRef) error {
	if o := bodyOf[actionOptions](c); o.NodeFieldSelector != "" {
		return c.setSteps(ref, structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.PhaseFailed, Message: o.Message})
	}
	return plainAction(transport.WorkflowStop)(c, ref)
}

func resume(c *call, ref structs.WorkflowRef) error {
	if o := bodyOf[actionOptions](c); o.NodeFieldSelector != "" {
		return c.setSteps(ref, structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.PhaseSucceeded})
	}
	return plainAction(transport.WorkflowResume)(c, ref)
}

func set(c *call, ref structs.WorkflowRef) error {
	o := bodyOf[actionOptions](c)
	setting := structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.Phase(o.Phase), Message: o.Message}
	var outputs map[string]string
	if err := json.Unmarshal([]byte(cmp.Or(o.OutputParameters, "{}")), &outputs); err != nil {
		c.Faultf("outputParameters must hold a JSON object of strings, not %.80q", o.OutputParameters)
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		setting.Outputs = append(setting.Outputs, structs.NamedText{Name: name, Text: outputs[name]})
	}
	return c.setSteps(ref, setting)
}

func (c *call) setSteps(ref structs.WorkflowRef, setting structs.Setting) error {
	return act(c, transport.WorkflowSet, &msg.SetRequest{ObjectRequest: c.objectRequest(ref), Setting: setting})
}

func retry(c *call, ref structs.WorkflowRef) error {
	o := bodyOf[actionOptions](c)
	return act(c, transport.WorkflowRetry, &msg.RetryRequest{
		ObjectRequest: c.objectRequest(ref), RestartSuccessful: o.RestartSuccessful, Selector: o.NodeFieldSelector, Parameters: c.pairs("parameters", o.Parameters),
	})
}

func resubmit(c *call, ref structs.WorkflowRef) error {
	o := bodyOf[actionOptions](c)
	return act(c, transport.WorkflowResubmit, &msg.ResubmitRequest{
		ObjectRequest: c.objectRequest(ref), Memoized: o.Memoized, Parameters: c.pairs("parameters", o.Parameters),
	})
}

// artifact serves an output artifact of a step, or with input an input artifact.
func artifact(input bool) action {
	return func(c *call, ref structs.WorkflowRef) error {
		return c.SendArtifact(msg.StepArtifactRequest{WorkflowRef: ref, ArgoID: c.Request.PathValue("node"), Artifact: c.pathValue("artifact"), Input: input})
	}
}

// artifactFile serves an artifact by the path that Argo's UI uses.
func artifactFile(c *call) error {
	ref, where, direction := c.workflowRef(), c.pathValue("where"), c.pathValue("direction")
	ref.Archived = where == "archived-workflows"
	if !ref.Archived && where != "workflows" || direction != "inputs" && direction != "outputs" {
		c.Faultf("the path must be /artifact-files/NAMESPACE/{workflows,archived-workflows}/ID/NODE/{inputs,outputs}/ARTIFACT")
	}
	return artifact(direction == "inputs")(c, ref)
}
