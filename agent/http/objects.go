package http

import (
	"cmp"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var objectRoutes = []Route{
	route("POST /v1/apply", "apply", NeedsAdmin, withFile(apply, manifestMedia...),
		"Create or update the objects of a file, all or none. A Workflow in the file is skipped, with a warning.",
		fileParam, param("createOnly", offByDefault, "Leaves existing objects alone, and needs only the right `submit`.")),
	route("POST /v1/lint", "lint", NeedsRead, withFile(lint, manifestMedia...),
		"Check a file, and store nothing. A bad file gets 400 with all its `faults`.", fileParam,
		param("submit", offByDefault, "Also refuses what a submission would of the file's objects and references, and needs its rights. "+
			"The file may hold several Workflows, of one namespace."),
		param("apply", offByDefault, "With `submit`, checks for a submission that has `apply`.")).stateless(),

	route("GET /v1/configmaps", "listConfigMaps", NeedsRead, listOf(transport.ConfigMapList, apiConfigMap), "List ConfigMaps"),
	route("GET /v1/configmap/{name}", "getConfigMap", NeedsRead, replies(getConfigMap), "Read a ConfigMap",
		param("after", anyText, "Of a memoization cache, shows the keys above this one. `status.next` has the value for the next page.")),
	route("DELETE /v1/configmap/{name}", "deleteConfigMap", NeedsAdmin, writeNamed(transport.ConfigMapDelete, repliedConfigMap), "Delete a ConfigMap"),
	route("GET /v1/secrets", "listSecrets", NeedsRead, listOf(transport.SecretList, apiSecret), "List Secrets, without their values"),
	route("GET /v1/secret/{name}", "getSecret", NeedsRead, replies(getSecret), "Describe a Secret, without its values"),
	route("DELETE /v1/secret/{name}", "deleteSecret", NeedsAdmin, writeNamed(transport.SecretDelete, repliedSecret), "Delete a Secret"),

	route("GET /v1/templates", "listTemplates", NeedsRead, listObjects(spec.KindWorkflowTemplate), "List WorkflowTemplates"),
	route("GET /v1/template/{name}", "getTemplate", NeedsRead, getObject(spec.KindWorkflowTemplate), "Read a WorkflowTemplate"),
	route("DELETE /v1/template/{name}", "deleteTemplate", NeedsAdmin, deleteObject(spec.KindWorkflowTemplate), "Delete a WorkflowTemplate"),
	route("GET /v1/cluster-templates", "listClusterTemplates", NeedsAnyRead, listObjects(spec.KindClusterWorkflowTemplate), "List ClusterWorkflowTemplates"),
	route("GET /v1/cluster-template/{name}", "getClusterTemplate", NeedsAnyRead, getObject(spec.KindClusterWorkflowTemplate), "Read a ClusterWorkflowTemplate"),
	route("DELETE /v1/cluster-template/{name}", "deleteClusterTemplate", NeedsOperator, deleteObject(spec.KindClusterWorkflowTemplate),
		"Delete a ClusterWorkflowTemplate"),
	route("GET /v1/claims", "listClaims", NeedsRead, listObjects(spec.KindPersistentVolumeClaim), "List PersistentVolumeClaims"),
	route("GET /v1/claim-locations", "listClaimLocations", NeedsRead, listOf(transport.ClaimList, view.ClaimLocation), "List all volume claims, with their nodes"),
	route("GET /v1/claim/{name}", "getClaim", NeedsRead, getObject(spec.KindPersistentVolumeClaim), "Read a PersistentVolumeClaim"),
	route("DELETE /v1/claim/{name}", "deleteClaim", NeedsAdmin, deleteObject(spec.KindPersistentVolumeClaim), "Delete a PersistentVolumeClaim"),
	route("GET /v1/crons", "listCrons", NeedsRead, listObjects(spec.KindCronWorkflow), "List CronWorkflows"),
	route("GET /v1/cron/{name}", "getCron", NeedsRead, getObject(spec.KindCronWorkflow), "Read a CronWorkflow"),
	route("DELETE /v1/cron/{name}", "deleteCron", NeedsAdmin, deleteObject(spec.KindCronWorkflow),
		"Delete a CronWorkflow, with its workflows outside the archive"),
	route("POST /v1/cron/{name}/suspend", "suspendCron", NeedsSubmit, suspendCron(true), "Drop a CronWorkflow's instants until it is resumed"),
	route("POST /v1/cron/{name}/resume", "resumeCron", NeedsSubmit, suspendCron(false), "Let a CronWorkflow fire again"),
}

func apply(c *call) (api.ApplyResult, error) {
	request := &msg.ApplyRequest{FileRequest: *c.fileRequest(), CreateOnly: c.Flag("createOnly", false)}
	return askAs(c, transport.ObjectApply, request, func(r *msg.ApplyReply) api.ApplyResult {
		return api.ApplyResult{Objects: lists.Map(r.Objects, apiChange), Warnings: apiFaults(r.Warnings)}
	})
}

func apiChange(o structs.ObjectChange) api.ObjectChange {
	return api.ObjectChange{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Change: string(o.Change)}
}

func lint(c *call) (api.LintResult, error) {
	request := &msg.LintRequest{FileRequest: *c.fileRequest(), Submit: c.Flag("submit", false)}
	request.Apply = c.Flag("apply", false)
	return askAs(c, transport.FileLint, request, func(r *msg.LintReply) api.LintResult { return api.LintResult{Warnings: apiFaults(r.Warnings)} })
}

func getConfigMap(c *call) (api.ConfigMap, error) {
	reply, err := ask(c, transport.ConfigMapGet, &msg.ConfigMapRequest{NameRequest: *c.nameRequest(), After: c.Query.Get("after")})
	if err != nil || reply.ConfigMap == nil {
		return api.ConfigMap{}, cmp.Or(err, c.notFound(spec.KindConfigMap))
	}
	return apiConfigMap(reply.ConfigMap), nil
}

func repliedConfigMap(r *msg.ConfigMapReply) api.ConfigMap { return apiConfigMap(r.ConfigMap) }

func apiConfigMap(m *msg.ConfigMapDetail) api.ConfigMap {
	binary := make(map[string][]byte, len(m.BinaryData))
	for key, value := range m.BinaryData {
		binary[key] = []byte(value)
	}
	var status *api.CacheStatus
	if c := m.Cache; c != nil {
		status = &api.CacheStatus{Entries: c.Entries, Bytes: c.Bytes, Evictions: c.Evictions, Next: m.Next}
	}
	return api.ConfigMap{
		APIVersion: spec.CoreVersion,
		Kind:       spec.KindConfigMap,
		Metadata:   api.Metadata{Name: m.Name, Namespace: m.Namespace, Labels: m.Labels, Annotations: m.Annotations},
		Data:       m.Data,
		BinaryData: binary,
		Status:     status,
	}
}

func getSecret(c *call) (api.Secret, error) {
	reply, err := ask(c, transport.SecretGet, c.nameRequest())
	if err != nil || reply.Secret == nil {
		return api.Secret{}, cmp.Or(err, c.notFound(spec.KindSecret))
	}
	return apiSecret(reply.Secret), nil
}

func repliedSecret(r *msg.SecretReply) api.Secret { return apiSecret(r.Secret) }

func apiSecret(s *structs.SecretOutline) api.Secret {
	return api.Secret{
		Metadata: api.Metadata{Name: s.Name, Namespace: s.Namespace, Labels: s.Labels, Annotations: s.Annotations},
		Type:     s.Type, Keys: append([]string{}, s.Keys...),
	}
}

func listObjects(kind string) Handler {
	return pages(func(c *call) ([]api.Object, error) {
		request := &msg.ObjectsRequest{ListRequest: *c.listRequest(), Kind: kind}
		return askPage(c, transport.ObjectList, request, func(d msg.ObjectDetail) api.Object { return view.Object(&d) })
	})
}

func getObject(kind string) Handler {
	return replies(func(c *call) (none api.Object, _ error) {
		request := msg.ListRequest{Namespace: c.namespace(), QueryOptions: c.queryOptions()}
		page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: request, Kind: kind, Name: c.name()})
		if err != nil || len(page.Items) == 0 {
			return none, cmp.Or(err, c.notFound(kind))
		}
		return view.Object(&page.Items[0]), nil
	})
}

func deleteObject(kind string) Handler {
	return replies(func(c *call) (api.Object, error) {
		return askAs(c, transport.ObjectDelete, &msg.KindRequest{ObjectRequest: *c.objectRequest(), Kind: kind}, view.Object)
	})
}

func suspendCron(suspend bool) Handler {
	return withOptions(func(c *call, _ noOptions) (api.Object, error) {
		return askAs(c, transport.CronSuspend, &msg.SuspendCronRequest{ObjectRequest: *c.objectRequest(), Suspend: suspend}, view.Object)
	})
}
