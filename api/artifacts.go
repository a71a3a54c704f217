package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// StoredArtifact is an output artifact of a task.
type StoredArtifact struct {
	// Seq, StepID and Step identify the step that saved it. StepID is the step's key in a workflow's nodes.
	Seq         uint64 `json:"seq"`
	StepID      string `json:"stepId"`
	Step        string `json:"step"`
	DisplayName string `json:"displayName"`
	Template    string `json:"template,omitempty"`

	Name string `json:"name"`
	// File is the name to save it under. Tree is set for a folder that is not packed, which is sent as a plain tarball.
	File    string `json:"file"`
	Tree    bool   `json:"tree,omitempty"`
	Bytes   int64  `json:"bytes"`
	SHA256  string `json:"sha256,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// ArtifactListOptions are the options of Artifacts. Limit counts steps.
type ArtifactListOptions struct {
	Query
	Page
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Artifacts lists a page of what a workflow's tasks have saved.
func (c *Client) Artifacts(ctx context.Context, workflow string, options ArtifactListOptions) ([]StoredArtifact, Meta, error) {
	return get[[]StoredArtifact](ctx, c, pathIn(options.Archived, workflow)+"/artifacts", ListOptions{options.Query, options.Page}.values())
}

// OpenArtifact streams an artifact as it is stored. workflow is a name, or the UID of one in the archive.
func (c *Client) OpenArtifact(ctx context.Context, workflow string, artifact StoredArtifact) (io.ReadCloser, error) {
	query := url.Values{"seq": {strconv.FormatUint(artifact.Seq, 10)}, "artifact": {artifact.Name}}
	response, err := c.open(ctx, request{method: http.MethodGet, path: workflowPath(workflow) + "/artifact", query: query})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
