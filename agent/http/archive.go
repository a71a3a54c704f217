package http

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

var archiveRoutes = slices.Concat(
	[]Route{route("GET /v1/archive", "listArchivedWorkflows", NeedsRead, pages(listWorkflows), "List archived workflows, newest first", filterParams...)},
	archiveTwins(slices.Concat(workflowRoutes, stepRoutes)),
	[]Route{
		route("DELETE /v1/archive/{name}", "deleteArchivedWorkflow", NeedsSubmit, plainAction(transport.WorkflowDelete),
			"Remove an archived workflow for good, with its logs and the artifacts that nodes hold"),
		route("POST /v1/archive/{name}/retry", "retryArchivedWorkflow", NeedsSubmit, withOptions(retry), "Bring a workflow back under its name, and retry it"),
		route("POST /v1/archive/{name}/resubmit", "resubmitArchivedWorkflow", NeedsSubmit, withOptions(resubmit), "Start a new workflow from an archived one's spec"),
		route("PUT /v1/system/gc", "collect", NeedsOperator, replies(collect), "Move every finished workflow to the archive. It answers once that is done."),
	})

// archiveTwins returns, for each route that reads one workflow, the route that reads the same of an archived one.
// Its ID has "Archived" after the verb, as in listArchivedSteps.
func archiveTwins(routes []Route) (twins []Route) {
	for _, r := range routes {
		below, isOfOne := strings.CutPrefix(r.Path, "/v1/workflow/")
		if !isOfOne || r.Method != http.MethodGet {
			continue
		}
		noun := strings.IndexFunc(r.ID, unicode.IsUpper)
		r.Details = "It is `GET " + r.Path + "` for an archived workflow."
		r.Path, r.ID, r.Summary = "/v1/archive/"+below, r.ID[:noun]+"Archived"+r.ID[noun:], r.Summary+", in the archive"
		twins = append(twins, r)
	}
	return twins
}

// noWorkflow returns the error of a read that has failed, or else has not found its workflow.
// It says so if that workflow is in the archive, or has been evicted from there.
func (c *call) noWorkflow(failure error) error {
	ref := c.workflowRef()
	if failure != nil || ref.Archived {
		return cmp.Or(failure, c.notFound("workflow"))
	}
	ref.Archived = true
	// The reply keeps the index of the first read, which is the one that a caller can wait on.
	reply, err := wire.Ask(c.Exchange, transport.WorkflowGet, &msg.WorkflowRequest{WorkflowRef: ref, Brief: true, QueryOptions: msg.QueryOptions{Stale: c.Flag("stale", false)}})
	switch {
	case msg.CodeOf(err) == msg.CodeNotFound:
		return err
	case err != nil || reply.Workflow == nil:
		return c.notFound("workflow")
	}
	return msg.Errorf(msg.CodeNotFound, "%v; it is in the archive, at /v1/archive/%s", c.notFound("workflow"), reply.Workflow.Header.UID)
}

// collect moves every finished workflow to the archive.
func collect(c *call) (struct{}, error) {
	_, err := ask(c, transport.SystemCollect, &msg.CollectRequest{RequestID: c.requestID()})
	return struct{}{}, err
}
