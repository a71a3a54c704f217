package argo

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (c *call) sendArtifact(ref structs.WorkflowRef, input bool) error {
	return c.SendArtifact(msg.StepArtifactRequest{WorkflowRef: ref, ArgoID: c.Request.PathValue("node"), Artifact: c.variable("artifact"), Input: input})
}

func artifactByName(input bool) func(*call) error {
	return func(c *call) error { return c.sendArtifact(c.workflowRef(), input) }
}

func artifactByUID(input bool) func(*call) error {
	return func(c *call) error {
		ref, err := c.locate(c.variable("uid"), false)
		if err != nil {
			return err
		}
		return c.sendArtifact(ref, input)
	}
}

func artifactFile(c *call) error {
	ref, where, direction := c.workflowRef(), c.variable("where"), c.variable("direction")
	ref.Archived = where == "archived-workflows"
	if !ref.Archived && where != "workflows" || direction != "inputs" && direction != "outputs" {
		c.Faultf("the path must be /artifact-files/NAMESPACE/{workflows,archived-workflows}/ID/NODE/{inputs,outputs}/ARTIFACT")
	}
	return c.sendArtifact(ref, direction == "inputs")
}
