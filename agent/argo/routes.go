// Package argo serves Argo Server's REST API. It only translates: each route calls the same methods of the servers
// as the native API, so forwarding, rights and validation exist once. Start with the table of routes below.
package argo

import (
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// route is a pattern of http.ServeMux. serve either replies, or returns the error to reply with.
type route struct {
	pattern string
	serve   func(*call) error
}

var (
	templates        = kind{spec.KindWorkflowTemplate, "/api/v1/workflow-templates/{namespace}"}
	clusterTemplates = kind{spec.KindClusterWorkflowTemplate, "/api/v1/cluster-workflow-templates"}
	crons            = kind{spec.KindCronWorkflow, "/api/v1/cron-workflows/{namespace}"}
)

var routes = slices.Concat(templates.routes(), clusterTemplates.routes(), crons.routes(), []route{
	{"PUT /api/v1/cron-workflows/{namespace}/{name}/suspend", suspendCron(true)},
	{"PUT /api/v1/cron-workflows/{namespace}/{name}/resume", suspendCron(false)},

	{"POST /api/v1/workflows/{namespace}", createWorkflow},
	{"POST /api/v1/workflows/{namespace}/submit", submitFrom},
	{"POST /api/v1/workflows/{namespace}/lint", lint(spec.KindWorkflow)},
	{"GET /api/v1/workflows/{namespace}", listWorkflows},
	{"GET /api/v1/workflows/{namespace}/{name}", named(getWorkflow)},
	{"DELETE /api/v1/workflows/{namespace}/{name}", named(deleteWorkflow)},
	{"PUT /api/v1/workflows/{namespace}/{name}/stop", named(stop)},
	{"PUT /api/v1/workflows/{namespace}/{name}/terminate", named(plainAction(transport.WorkflowTerminate))},
	{"PUT /api/v1/workflows/{namespace}/{name}/suspend", named(plainAction(transport.WorkflowSuspend))},
	{"PUT /api/v1/workflows/{namespace}/{name}/resume", named(resume)},
	{"PUT /api/v1/workflows/{namespace}/{name}/set", named(set)},
	{"PUT /api/v1/workflows/{namespace}/{name}/retry", named(retry)},
	{"PUT /api/v1/workflows/{namespace}/{name}/resubmit", named(resubmit)},
	{"GET /api/v1/workflows/{namespace}/{name}/log", streamLogs},
	{"GET /api/v1/workflows/{namespace}/{name}/{pod}/log", streamLogs},
	{"GET /api/v1/workflow-events/{namespace}", watch},
	{"GET /api/v1/stream/events/{namespace}", streamNoEvents},

	{"GET /api/v1/archived-workflows", listArchive},
	{"GET /api/v1/archived-workflows/{uid}", archived(getWorkflow)},
	{"DELETE /api/v1/archived-workflows/{uid}", archived(deleteWorkflow)},
	{"PUT /api/v1/archived-workflows/{uid}/retry", archived(retry)},
	{"PUT /api/v1/archived-workflows/{uid}/resubmit", archived(resubmit)},
	{"GET /api/v1/archived-workflows-label-keys", listLabelKeys},
	{"GET /api/v1/archived-workflows-label-values", listLabelValues},

	{"POST /api/v1/sync/{namespace}", setLimit(msg.ExpectAbsent)},
	{"GET /api/v1/sync/{namespace}/{key}", getLimit},
	{"PUT /api/v1/sync/{namespace}/{key}", setLimit(msg.ExpectPresent)},
	{"DELETE /api/v1/sync/{namespace}/{key}", deleteLimit},

	{"GET /api/v1/version", version},
	{"GET /api/v1/info", replyEmpty},
	{"GET /api/v1/userinfo", userInfo},
	{"POST /api/v1/tracking/event", replyEmpty},

	{"GET /artifacts/{namespace}/{name}/{node}/{artifact}", named(artifact(false))},
	{"GET /input-artifacts/{namespace}/{name}/{node}/{artifact}", named(artifact(true))},
	{"GET /artifacts-by-uid/{uid}/{node}/{artifact}", byUID(artifact(false), false)},
	{"GET /input-artifacts-by-uid/{uid}/{node}/{artifact}", byUID(artifact(true), false)},
	{"GET /artifact-files/{namespace}/{where}/{name}/{node}/{direction}/{artifact}", artifactFile},

	{"/", notServed},
})

// roots are the first parts of Argo's paths.
var roots = []string{
	"api", "artifacts", "input-artifacts", "artifacts-by-uid", "input-artifacts-by-uid", "artifact-files", "upload-artifacts", "oauth2",
}

func Serves(path string) bool {
	root, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return slices.Contains(roots, root)
}

// emptyPart replaces an empty part of a path, which Argo's clients send for a variable that is not set. It is not a valid name.
const emptyPart = "-"

// New returns the handler of the paths that Serves accepts.
func New(weirVersion string, middleware wire.Middleware) http.Handler {
	s := &shared{version: weirVersion}
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.pattern, middleware(func(x *wire.Exchange) error { return r.serve(&call{Exchange: x, shared: s}) }, sendError))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		// Replace empty and dotted parts. The mux would redirect them, and the argo CLI follows no redirect of a write.
		parts := strings.Split(r.URL.EscapedPath(), "/")
		for i, part := range parts[1:] {
			if part == "" || part == "." || part == ".." {
				parts[i+1] = emptyPart
			}
		}
		r.URL.RawPath = strings.Join(parts, "/")
		r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // It was escaped just above, so this cannot fail.
		// A browser's EventSource can send a token only this way.
		if cookie, err := r.Cookie("authorization"); err == nil && r.Header.Get("Authorization") == "" {
			r.Header.Set("Authorization", cookie.Value)
		}
		mux.ServeHTTP(w, r)
	})
}

// token returns the caller's token, which is nil if the cluster uses none. It fails for a caller without rights.
func (c *call) token() (*structs.Token, error) {
	reply, err := ask(c, transport.TokenAccess, &msg.AccessRequest{})
	if err != nil {
		return nil, err
	}
	return reply.Token, nil
}

// replyEmpty serves a route that Argo's clients call, but for which Weir has nothing to say or do.
func replyEmpty(c *call) error {
	_, err := c.token()
	return c.Reply(struct{}{}, err)
}

func userInfo(c *call) error {
	token, err := c.token()
	if token == nil {
		return c.Reply(struct{}{}, err)
	}
	return c.Reply(map[string]string{"subject": token.Name}, nil)
}

// version answers with Weir's version. Hera, Argo's Python SDK, requires every key to be present.
func version(c *call) error {
	build := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			build[setting.Key] = setting.Value
		}
	}
	_, err := c.token()
	return c.Reply(map[string]string{
		"version": "weir-" + c.version, "gitTag": "weir-" + c.version, "buildDate": build["vcs.time"], "gitCommit": build["vcs.revision"],
		"gitTreeState": map[string]string{"true": "dirty", "false": "clean"}[build["vcs.modified"]],
		"goVersion":    runtime.Version(), "compiler": runtime.Compiler, "platform": runtime.GOOS + "/" + runtime.GOARCH,
	}, err)
}
