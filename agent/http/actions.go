package http

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func submit(method transport.Method[msg.FileRequest, msg.ActionReply]) func(*call) error {
	return func(c *call) error {
		request := c.fileRequest()
		request.FailFastStrategy, request.Apply = c.Query.Get("failFastStrategy"), c.Flag("apply", false)
		return act(c, method, request)
	}
}

// actOnWorkflow serves an action that has no options.
func actOnWorkflow(method transport.Method[msg.ObjectRequest, msg.ActionReply]) func(*call) error {
	return func(c *call) error {
		optionsOf[struct{}](c)
		return act(c, method, c.objectRequest())
	}
}

// stop with a selector fails the suspend steps that it matches, and leaves the workflow to go on.
func stop(c *call) error {
	o := optionsOf[api.StopOptions](c)
	switch {
	case o.NodeFieldSelector != "":
		return setSteps(c, structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.PhaseFailed, Message: o.Message})
	case o.Message != "":
		return msg.Errorf(msg.CodeInvalid, "a message is for the steps that a nodeFieldSelector matches, and there is none")
	}
	return act(c, transport.WorkflowStop, c.objectRequest())
}

func resume(c *call) error {
	switch o := optionsOf[api.ResumeOptions](c); {
	case o.SuspensionOnly && o.NodeFieldSelector != "":
		return msg.Errorf(msg.CodeInvalid, "suspensionOnly leaves every step waiting, so it takes no nodeFieldSelector")
	case o.SuspensionOnly:
		return act(c, transport.WorkflowUnsuspend, c.objectRequest())
	case o.NodeFieldSelector != "":
		return setSteps(c, structs.Setting{Selector: o.NodeFieldSelector, Phase: structs.PhaseSucceeded})
	}
	return act(c, transport.WorkflowResume, c.objectRequest())
}

func set(c *call) error {
	o := optionsOf[api.SetOptions](c)
	return setSteps(c, structs.Setting{
		Selector: o.NodeFieldSelector, Phase: structs.Phase(o.Phase), Message: o.Message, Outputs: namedTexts(o.OutputParameters),
	})
}

func setSteps(c *call, setting structs.Setting) error {
	return act(c, transport.WorkflowSet, &msg.SetRequest{ObjectRequest: *c.objectRequest(), Setting: setting})
}

func retry(c *call) error {
	o := optionsOf[api.RetryOptions](c)
	return act(c, transport.WorkflowRetry, &msg.RetryRequest{
		ObjectRequest: *c.objectRequest(), RestartSuccessful: o.RestartSuccessful, Selector: o.NodeFieldSelector, Parameters: namedTexts(o.Parameters),
	})
}

func resubmit(c *call) error {
	o := optionsOf[api.ResubmitOptions](c)
	return act(c, transport.WorkflowResubmit, &msg.ResubmitRequest{
		ObjectRequest: *c.objectRequest(), Memoized: o.Memoized, Parameters: namedTexts(o.Parameters),
	})
}

func namedTexts(parameters []api.Parameter) []structs.NamedText {
	return shapeAll(parameters, func(p api.Parameter) structs.NamedText { return structs.NamedText{Name: p.Name, Text: p.Value} })
}

func act[Request any](c *call, method transport.Method[Request, msg.ActionReply], request *Request) error {
	reply, err := ask(c, method, request)
	if err != nil {
		return err
	}
	workflow, err := view.Workflow(reply.Workflow)
	if err != nil {
		return err
	}
	workflow.Warnings = apiFaults(reply.Warnings)
	return c.Reply(workflow)
}

// optionsOf reads a JSON body, which may be absent. It refuses unknown fields: with a misspelt selector
// ignored, an action meant for one step would hit the whole workflow.
func optionsOf[Options any](c *call) (options Options) {
	data, err := c.JSONBody(limits.OptionValues)
	if len(data) == 0 {
		c.Bad = cmp.Or(c.Bad, err)
		return options
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&options)
	if err == nil && decoder.InputOffset() < int64(len(data)) {
		err = errors.New("something follows the object")
	}
	if err != nil {
		c.Faultf("the body is not a JSON object of this route's options: %.300s", wire.JSONFault(err))
	}
	return options
}
