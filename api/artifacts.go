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
	// These say which step saved it. NodeID is Argo's.
	Seq         uint64 `json:"seq"`
	NodeID      string `json:"nodeId"`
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

// Artifacts lists a page of what a workflow's tasks have saved. With archived, workflow is as in WorkflowOptions.
func (c *Client) Artifacts(ctx context.Context, workflow string, archived bool, options ListOptions) ([]StoredArtifact, Meta, error) {
	return get[[]StoredArtifact](ctx, c, pathIn(archived, workflow)+"/artifacts", options.values())
}

// OpenArtifact streams an artifact as it is stored. workflow is a name, or the UID of one in the archive.
func (c *Client) OpenArtifact(ctx context.Context, workflow string, artifact StoredArtifact) (io.ReadCloser, error) {
	query := url.Values{"step": {strconv.FormatUint(artifact.Seq, 10)}, "artifact": {artifact.Name}}
	response, err := c.open(ctx, request{method: http.MethodGet, path: workflowPath(workflow) + "/artifact", query: query})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
