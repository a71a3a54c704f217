package http

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/argo"
	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// route is one method on one path. serve either replies, or returns the error to reply with.
type route struct {
	method string
	path   string
	serve  func(*call) error
}

// routes is the whole API.
var routes = []route{
	{http.MethodGet, "/v1/health", health},
	{http.MethodGet, "/v1/health/live", live},
	{http.MethodGet, "/v1/status/leader", leader},
	{http.MethodGet, "/v1/openapi.json", describe},

	{http.MethodPost, "/v1/workflows", submit(transport.WorkflowSubmit)},
	{http.MethodGet, "/v1/workflows", listWorkflows},
	{http.MethodGet, "/v1/workflow/{name}", getWorkflow},
	{http.MethodDelete, "/v1/workflow/{name}", actOnWorkflow(transport.WorkflowDelete)},
	{http.MethodPost, "/v1/workflow/{name}/stop", stop},
	{http.MethodPost, "/v1/workflow/{name}/terminate", actOnWorkflow(transport.WorkflowTerminate)},
	{http.MethodPost, "/v1/workflow/{name}/suspend", actOnWorkflow(transport.WorkflowSuspend)},
	{http.MethodPost, "/v1/workflow/{name}/resume", resume},
	{http.MethodPost, "/v1/workflow/{name}/set", set},
	{http.MethodPost, "/v1/workflow/{name}/retry", retry},
	{http.MethodPost, "/v1/workflow/{name}/resubmit", resubmit},
	{http.MethodGet, "/v1/workflow/{name}/steps", listSteps},
	{http.MethodGet, "/v1/workflow/{name}/step/{seq}", getStep},
	{http.MethodGet, "/v1/workflow/{name}/graph", getGraph},
	{http.MethodGet, "/v1/workflow/{name}/allocations", listWorkflowAllocations},
	{http.MethodGet, "/v1/workflow/{name}/logs", streamLogs},
	{http.MethodGet, "/v1/workflow/{name}/why", explain},
	{http.MethodGet, "/v1/workflow/{name}/artifacts", listArtifacts},
	{http.MethodGet, "/v1/workflow/{name}/artifact", getArtifact},

	{http.MethodGet, "/v1/archive", inArchive(listWorkflows)},
	{http.MethodGet, "/v1/archive/{name}", inArchive(getWorkflow)},
	{http.MethodDelete, "/v1/archive/{name}", inArchive(actOnWorkflow(transport.WorkflowDelete))},
	{http.MethodGet, "/v1/archive/{name}/steps", inArchive(listSteps)},
	{http.MethodGet, "/v1/archive/{name}/step/{seq}", inArchive(getStep)},
	{http.MethodGet, "/v1/archive/{name}/graph", inArchive(getGraph)},
	{http.MethodGet, "/v1/archive/{name}/artifacts", inArchive(listArtifacts)},
	{http.MethodPost, "/v1/archive/{name}/retry", inArchive(retry)},
	{http.MethodPost, "/v1/archive/{name}/resubmit", inArchive(resubmit)},
	{http.MethodPut, "/v1/system/gc", collect},

	{http.MethodGet, "/v1/locks", listOf(transport.LockList, view.Lock)},
	{http.MethodGet, "/v1/lock/{name...}", getLock},
	{http.MethodPut, "/v1/lock/{name...}", setLock},
	{http.MethodDelete, "/v1/lock/{name...}", deleteLock},

	{http.MethodPost, "/v1/jobs", submit(transport.WorkflowSubmitJob)},
	{http.MethodGet, "/v1/job/{name}/allocations", listJobAllocations},

	{http.MethodPost, "/v1/apply", apply},
	{http.MethodPost, "/v1/lint", lint},
	{http.MethodGet, "/v1/configmaps", listOf(transport.ConfigMapList, apiConfigMap)},
	{http.MethodGet, "/v1/configmap/{name}", getConfigMap},
	{http.MethodDelete, "/v1/configmap/{name}", deleteConfigMap},
	{http.MethodGet, "/v1/secrets", listOf(transport.SecretList, apiSecret)},
	{http.MethodGet, "/v1/secret/{name}", getSecret},
	{http.MethodDelete, "/v1/secret/{name}", deleteSecret},
	{http.MethodGet, "/v1/templates", listObjects(spec.KindWorkflowTemplate)},
	{http.MethodGet, "/v1/template/{name}", getObject(spec.KindWorkflowTemplate)},
	{http.MethodDelete, "/v1/template/{name}", deleteObject(spec.KindWorkflowTemplate)},
	{http.MethodGet, "/v1/cluster-templates", listObjects(spec.KindClusterWorkflowTemplate)},
	{http.MethodGet, "/v1/cluster-template/{name}", getObject(spec.KindClusterWorkflowTemplate)},
	{http.MethodDelete, "/v1/cluster-template/{name}", deleteObject(spec.KindClusterWorkflowTemplate)},
	{http.MethodGet, "/v1/claims", listObjects(spec.KindPersistentVolumeClaim)},
	{http.MethodGet, "/v1/claim/{name}", getObject(spec.KindPersistentVolumeClaim)},
	{http.MethodDelete, "/v1/claim/{name}", deleteObject(spec.KindPersistentVolumeClaim)},
	{http.MethodGet, "/v1/crons", listObjects(spec.KindCronWorkflow)},
	{http.MethodGet, "/v1/cron/{name}", getObject(spec.KindCronWorkflow)},
	{http.MethodDelete, "/v1/cron/{name}", deleteObject(spec.KindCronWorkflow)},
	{http.MethodPost, "/v1/cron/{name}/suspend", suspendCron(true)},
	{http.MethodPost, "/v1/cron/{name}/resume", suspendCron(false)},

	{http.MethodGet, "/v1/nodes", listOf(transport.NodeList, view.Node)},
	{http.MethodDelete, "/v1/node/{name}", purge},
	{http.MethodPut, "/v1/node/{name}/drain", drain},
	{http.MethodDelete, "/v1/node/{name}/drain", undrain},
	{http.MethodGet, "/v1/allocations", listOf(transport.AllocationList, placedAllocation)},

	{http.MethodGet, "/v1/servers", listServers},
	{http.MethodGet, "/v1/operator/check", check},
	{http.MethodGet, "/v1/operator/raft/peers", listPeers},
	{http.MethodDelete, "/v1/operator/raft/peer/{name}", removePeer},
	{http.MethodPost, "/v1/operator/raft/transfer", transfer},
	{http.MethodGet, "/v1/operator/snapshot", saveBackup},
	{http.MethodPut, "/v1/operator/snapshot", restoreBackup},
	{http.MethodGet, "/v1/operator/scheduler", getScheduler},
	{http.MethodPost, "/v1/operator/scheduler/pause", pauseScheduler(true)},
	{http.MethodPost, "/v1/operator/scheduler/resume", pauseScheduler(false)},

	{http.MethodPost, "/v1/acl/bootstrap", bootstrap},
	{http.MethodGet, "/v1/acl/self", ownToken},
	{http.MethodGet, "/v1/acl/tokens", listOf(transport.TokenList, apiToken)},
	{http.MethodPost, "/v1/acl/tokens", createToken},
	{http.MethodDelete, "/v1/acl/token/{name}", revokeToken},

	{http.MethodGet, "/metrics", scrape},
	{http.MethodGet, profilesPath + "{name...}", profile},
}

func newHandler(c Config) http.Handler {
	if c.Metrics == nil {
		c.Metrics = metrics.New(metrics.Config{})
	}
	c.bodies = cmp.Or(c.bodies, transport.NewQuota(limits.HeldBodyBytes, "the size of the requests that are being served"))
	paths := map[string]methods{"/": nil}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = methods{}
		}
		paths[r.path][r.method] = r.serve
		if r.method == http.MethodGet {
			paths[r.path][http.MethodHead] = head(r.serve)
		}
	}
	mux := http.NewServeMux()
	for pattern, m := range paths {
		mux.Handle(pattern, c.handle(m.dispatch))
	}
	unknown := c.handle(methods(nil).dispatch)
	argoAPI := argo.New(c.Version, c.front)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page := ui.Handler(r); page != nil {
			page.ServeHTTP(w, r)
			return
		}
		if argo.Serves(r.URL.Path) {
			argoAPI.ServeHTTP(w, r)
			return
		}
		// The mux would redirect /v1/workflow//steps, from an empty name, to the workflow called "steps".
		if p := r.URL.Path; !path.IsAbs(p) || path.Clean(p) != p && p != profilesPath {
			unknown.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// head serves HEAD by a route of GET, whose body net/http drops.
func head(get func(*call) error) func(*call) error {
	return func(c *call) error {
		// A stream that nobody reads would hold up the connection's next request.
		c.Query.Del("follow")
		return get(c)
	}
}

// methods are the routes of one path.
type methods map[string]func(*call) error

func (m methods) dispatch(c *call) error {
	if serve, ok := m[c.Request.Method]; ok {
		return serve(c)
	}
	if len(m) == 0 {
		return msg.Errorf(msg.CodeNotFound, "there is no route %.200q", c.Request.URL.Path)
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	c.Writer.Header().Set("Allow", allowed)
	return c.Send(http.StatusMethodNotAllowed, apiError(msg.Errorf(msg.CodeInvalid,
		"%.200q does not take %.20s: use %s", c.Request.URL.Path, c.Request.Method, allowed)))
}
