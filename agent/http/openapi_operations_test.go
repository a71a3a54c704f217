package http

import (
	"reflect"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
)

// operation is what the OpenAPI document says of a route, beyond what other tests already hold it to:
// its right is in least, and it is a blocking query unless it is in notOfState.
type operation struct {
	// route is "METHOD /path". id names the method of a generated client, and so never changes.
	route, id, summary string
	body, reply        payload
	// query are its own parameters.
	query []*openapi3.Parameter
	// details adds to the summary.
	details string
	// needsBody is set if the body may not be left out, and ignoresKey if the write ignores Idempotency-Key.
	needsBody, ignoresKey bool
}

// payload is a body.
type payload struct {
	// media are its content types. With no shape it is opaque bytes, and with several it is any one of them.
	media  []string
	shapes []reflect.Type
	paged  bool
}

func one[T any]() payload {
	return payload{media: []string{"application/json"}, shapes: []reflect.Type{reflect.TypeFor[T]()}}
}

func page[T any]() payload {
	list := one[[]T]()
	list.paged = true
	return list
}

func opaque(media ...string) payload { return payload{media: media} }

func query(name string, schema *openapi3.Schema, description string) *openapi3.Parameter {
	return openapi3.NewQueryParameter(name).WithSchema(schema).WithDescription(description)
}

func text() *openapi3.Schema              { return openapi3.NewStringSchema() }
func count() *openapi3.Schema             { return openapi3.NewIntegerSchema().WithMin(0) }
func toggle(absent bool) *openapi3.Schema { return openapi3.NewBoolSchema().WithDefault(absent) }

var (
	workflowReply = one[api.Workflow]()
	manifestFile  = opaque("application/yaml", "application/json")
	logLines      = payload{media: []string{"application/x-ndjson"}, shapes: []reflect.Type{reflect.TypeFor[api.LogLine](), reflect.TypeFor[streamFailure]()}}

	staleQuery  = query("stale", toggle(false), "Lets any server answer from what it has, even without a leader.")
	fileQuery   = query("file", text().WithDefault("request"), "What faults call the file.")
	submitQuery = []*openapi3.Parameter{
		fileQuery, query("failFastStrategy", text().WithEnum("Wait", "Stop", "Terminate"), "Overrides that field of the spec."),
	}
	applyQuery  = query("apply", toggle(false), "Also updates the file's stored objects, and needs the rights of `/v1/apply`.")
	filterQuery = []*openapi3.Parameter{
		query("phase", text(), "Keeps these phases, joined by commas, as in `Failed,Error`."),
		query("prefix", text(), "Keeps the names that begin with this."),
		query("contains", text(), "Keeps the names that have this in them."),
		query("selector", text(), "Keeps the workflows whose labels pass all these tests, as in `team=data,tier!=test,owner,!draft`."),
	}
	partsQuery = []*openapi3.Parameter{
		query("nodes", toggle(true), "If false, `status.nodes` is left out."),
		query("spec", toggle(true), "If false, the spec is left out. Without both, the read costs the same at any size."),
	}
	foldQuery = []*openapi3.Parameter{
		query("fold", count(), "Lists the steps unpaged and depth first. A step with more children than this lists only a few, and has `counts.folded`."),
		query("open", text(), "With `fold`, the steps with these seqs, joined by commas, list up to 300 children."),
		query("parent", count(), "Without `fold`, keeps the children of the step with this `seq`."),
		query("phase", text(), "Without `fold`, keeps these phases, joined by commas."),
	}
	graphQuery = []*openapi3.Parameter{
		query("open", text(), "Unfolds the steps with these seqs, joined by commas."),
		query("close", text(), "Folds the steps with these seqs, joined by commas."),
	}
)

// sections are the document's tags, with their operations. name says what {name} is in their paths.
var sections = []struct {
	tag, name  string
	operations []operation
}{
	{"Agent", "", []operation{
		{route: "GET /v1/health", id: "getHealth", summary: "Check that a leader serves, and that the agent's node is ready", reply: one[healthReply]()},
		{route: "GET /v1/health/live", id: "getLiveness", summary: "Check that the process serves", reply: one[healthReply]()},
		{route: "GET /v1/status/leader", id: "getLeader", summary: "Read the leader's RPC address", details: "It is empty if there is no leader.", reply: one[string]()},
		{route: "GET /v1/openapi.json", id: "getOpenAPI", summary: "Read this document", reply: opaque("application/json")},
	}},
	{"Workflows", "The workflow's name, or `@latest` for the newest of the namespace.", []operation{
		{
			route: "POST /v1/workflows", id: "submitWorkflow", summary: "Submit a workflow", body: manifestFile, needsBody: true, reply: workflowReply,
			query: append([]*openapi3.Parameter{applyQuery}, submitQuery...),
			details: "The file holds exactly one Workflow, and any other objects, which are created where absent. The workflow runs the file's templates. " +
				"A stored ConfigMap or Secret with other values gets 409, unless only a semaphore's limit differs. A namespace in the file wins. A bad file gets 400 with all its `faults`.",
		},
		{route: "GET /v1/workflows", id: "listWorkflows", summary: "List workflows, newest first", query: filterQuery, reply: page[api.WorkflowSummary]()},
		{route: "GET /v1/workflow/{name}", id: "getWorkflow", summary: "Read a workflow, in Argo's shape", query: partsQuery, reply: workflowReply},
		{
			route: "DELETE /v1/workflow/{name}", id: "deleteWorkflow", summary: "Delete a workflow", reply: workflowReply,
			details: "Its name is free at once. Its tasks are terminated and its rows removed in the background.",
		},
		{route: "POST /v1/workflow/{name}/stop", id: "stopWorkflow", summary: "End a workflow's tasks, and run its exit handlers", body: one[api.StopOptions](), reply: workflowReply},
		{route: "POST /v1/workflow/{name}/terminate", id: "terminateWorkflow", summary: "End a workflow's tasks, without exit handlers", reply: workflowReply},
		{route: "POST /v1/workflow/{name}/suspend", id: "suspendWorkflow", summary: "Let no further step start", reply: workflowReply},
		{route: "POST /v1/workflow/{name}/resume", id: "resumeWorkflow", summary: "Resume a suspended workflow, or else its waiting suspend steps", body: one[api.ResumeOptions](), reply: workflowReply},
		{route: "POST /v1/workflow/{name}/set", id: "setSteps", summary: "Change waiting suspend steps", body: one[api.SetOptions](), needsBody: true, reply: workflowReply},
		{
			route: "POST /v1/workflow/{name}/retry", id: "retryWorkflow", summary: "Run the failed parts of a workflow again", body: one[api.RetryOptions](), reply: workflowReply,
			details: "It answers before the steps are reset, with `status.resetting`. It looks in the archive too.",
		},
		{
			route: "POST /v1/workflow/{name}/resubmit", id: "resubmitWorkflow", summary: "Start a new workflow from this one's spec", body: one[api.ResubmitOptions](), reply: workflowReply,
			details: "It answers with the new one. It looks in the archive too.",
		},
		{route: "GET /v1/workflow/{name}/steps", id: "listSteps", summary: "List a workflow's steps", query: foldQuery, reply: page[api.Step]()},
		{
			route: "GET /v1/workflow/{name}/allocations", id: "listWorkflowAllocations", summary: "List a workflow's allocations, live and finished", reply: page[api.Allocation](),
			details: "An absent workflow has none.",
		},
		{
			route: "GET /v1/workflow/{name}/logs", id: "streamLogs", summary: "Stream the output of a workflow's tasks", reply: logLines,
			details: "The reply has one JSON object a line, which the schema describes.",
			query: []*openapi3.Parameter{
				query("step", text(), "Keeps the steps with this name, display name, ID or pod name, and all below them."),
				query("follow", toggle(false), "Goes on until the workflow, or the named step, has finished."),
				query("tail", count(), "Of what each task has written so far, keeps only this many last lines."),
			},
		},
		{route: "GET /v1/workflow/{name}/step/{seq}", id: "getStep", summary: "Read one step, with its values, its attempts and what it waits for", reply: one[api.StepDetail]()},
		{route: "GET /v1/workflow/{name}/graph", id: "getGraph", summary: "Draw a workflow", query: graphQuery, reply: one[api.Graph]()},
		{route: "GET /v1/workflow/{name}/why", id: "explainWorkflow", summary: "Say what a workflow's unfinished steps wait for", reply: one[api.Why]()},
		{
			route: "GET /v1/workflow/{name}/artifacts", id: "listArtifacts", summary: "List what a workflow's tasks have saved", reply: page[api.StoredArtifact](),
			details: "`limit` counts steps.",
		},
		{
			route: "GET /v1/workflow/{name}/artifact", id: "downloadArtifact", summary: "Download an artifact, as it is stored", reply: opaque("application/octet-stream"),
			details: "An unpacked folder comes as a tarball. It looks in the archive too.",
			query: []*openapi3.Parameter{
				query("seq", count(), "The `seq` of the step that saved it.").WithRequired(true),
				query("artifact", text(), "Its name.").WithRequired(true), staleQuery,
			},
		},
		{route: "GET /v1/allocations", id: "listAllocations", summary: "List the live allocations", reply: page[api.Allocation]()},
	}},
	{"Archive", "The workflow's UID, or a name for the newest archived workflow that had it.", []operation{
		{route: "GET /v1/archive", id: "listArchivedWorkflows", summary: "List archived workflows", query: filterQuery, reply: page[api.WorkflowSummary]()},
		{route: "GET /v1/archive/{name}", id: "getArchivedWorkflow", summary: "Read an archived workflow", query: partsQuery, reply: workflowReply},
		{route: "DELETE /v1/archive/{name}", id: "deleteArchivedWorkflow", summary: "Remove an archived workflow for good", reply: workflowReply},
		{route: "GET /v1/archive/{name}/steps", id: "listArchivedSteps", summary: "List an archived workflow's steps", query: foldQuery, reply: page[api.Step]()},
		{route: "GET /v1/archive/{name}/step/{seq}", id: "getArchivedStep", summary: "Read one step of an archived workflow", reply: one[api.StepDetail]()},
		{route: "GET /v1/archive/{name}/graph", id: "getArchivedGraph", summary: "Draw an archived workflow", query: graphQuery, reply: one[api.Graph]()},
		{route: "GET /v1/archive/{name}/artifacts", id: "listArchivedArtifacts", summary: "List an archived workflow's artifacts", reply: page[api.StoredArtifact]()},
		{route: "POST /v1/archive/{name}/retry", id: "retryArchivedWorkflow", summary: "Bring a workflow back under its name, and retry it", body: one[api.RetryOptions](), reply: workflowReply},
		{route: "POST /v1/archive/{name}/resubmit", id: "resubmitArchivedWorkflow", summary: "Start a new workflow from an archived one's spec", body: one[api.ResubmitOptions](), reply: workflowReply},
		{route: "PUT /v1/system/gc", id: "collect", summary: "Move every finished workflow to the archive", details: "It answers once that is done.", reply: one[struct{}]()},
	}},
	{"Locks", "The lock's full name, or as much of its end as is unique. Its slashes may be escaped or not.", []operation{
		{route: "GET /v1/locks", id: "listLocks", summary: "List the locks in use, and every database semaphore", reply: page[api.Lock]()},
		{
			route: "GET /v1/lock/{name}", id: "getLock", summary: "Read a lock, with its holders and its queue", reply: one[api.Lock](),
			query: []*openapi3.Parameter{query("limit", count(), "The most holders, and the most waiters, to list. Absent or 0, it is 1,000.")},
		},
		{route: "PUT /v1/lock/{name}", id: "setLock", summary: "Set a semaphore's limit", body: one[lockOptions](), needsBody: true, reply: one[api.Lock]()},
		{route: "DELETE /v1/lock/{name}", id: "deleteLock", summary: "Remove a database semaphore that is not in use", reply: one[api.Lock]()},
	}},
	{"Nomad jobs", "The job's name.", []operation{
		{
			route: "POST /v1/jobs", id: "submitJob", summary: "Submit a Nomad batch job, in HCL", body: opaque("text/plain"), needsBody: true, query: submitQuery, reply: workflowReply,
			details: "A finished workflow of the job's name moves to the archive.",
		},
		{
			route: "GET /v1/job/{name}/allocations", id: "listJobAllocations", summary: "List a job's allocations for Nomad's clients", reply: one[[]view.NomadAllocation](),
			details: "An absent job has none.",
		},
	}},
	{"Objects", "The object's name.", []operation{
		{
			route: "POST /v1/apply", id: "apply", summary: "Create or update the objects of a file, all or none", body: manifestFile, needsBody: true, reply: one[api.ApplyResult](),
			details: "A Workflow in the file is skipped, with a warning.",
			query:   []*openapi3.Parameter{fileQuery, query("createOnly", toggle(false), "Leaves existing objects alone, and needs only the right `submit`.")},
		},
		{
			route: "POST /v1/lint", id: "lint", summary: "Check a file, and store nothing", body: manifestFile, needsBody: true, ignoresKey: true, reply: one[api.LintResult](),
			details: "A bad file gets 400 with all its `faults`.",
			query: []*openapi3.Parameter{
				fileQuery,
				query("submit", toggle(false), "Also refuses what a submission would of the file's objects and references, and needs its rights. The file may hold several Workflows, of one namespace."),
				query("apply", toggle(false), "With `submit`, checks for a submission that has `apply`."),
			},
		},
		{route: "GET /v1/configmaps", id: "listConfigMaps", summary: "List ConfigMaps", reply: page[api.ConfigMap]()},
		{route: "GET /v1/configmap/{name}", id: "getConfigMap", summary: "Read a ConfigMap", reply: one[api.ConfigMap]()},
		{route: "DELETE /v1/configmap/{name}", id: "deleteConfigMap", summary: "Delete a ConfigMap", reply: one[api.ConfigMap]()},
		{route: "GET /v1/secrets", id: "listSecrets", summary: "List Secrets, without their values", reply: page[api.Secret]()},
		{route: "GET /v1/secret/{name}", id: "getSecret", summary: "Describe a Secret, without its values", reply: one[api.Secret]()},
		{route: "DELETE /v1/secret/{name}", id: "deleteSecret", summary: "Delete a Secret", reply: one[api.Secret]()},
		{route: "GET /v1/templates", id: "listTemplates", summary: "List WorkflowTemplates", reply: page[api.Object]()},
		{route: "GET /v1/template/{name}", id: "getTemplate", summary: "Read a WorkflowTemplate", reply: one[api.Object]()},
		{route: "DELETE /v1/template/{name}", id: "deleteTemplate", summary: "Delete a WorkflowTemplate", reply: one[api.Object]()},
		{route: "GET /v1/cluster-templates", id: "listClusterTemplates", summary: "List ClusterWorkflowTemplates", reply: page[api.Object]()},
		{route: "GET /v1/cluster-template/{name}", id: "getClusterTemplate", summary: "Read a ClusterWorkflowTemplate", reply: one[api.Object]()},
		{route: "DELETE /v1/cluster-template/{name}", id: "deleteClusterTemplate", summary: "Delete a ClusterWorkflowTemplate", reply: one[api.Object]()},
		{route: "GET /v1/claims", id: "listClaims", summary: "List PersistentVolumeClaims", reply: page[api.Object]()},
		{route: "GET /v1/claim/{name}", id: "getClaim", summary: "Read a PersistentVolumeClaim", reply: one[api.Object]()},
		{route: "DELETE /v1/claim/{name}", id: "deleteClaim", summary: "Delete a PersistentVolumeClaim", reply: one[api.Object]()},
		{route: "GET /v1/crons", id: "listCrons", summary: "List CronWorkflows", reply: page[api.Object]()},
		{route: "GET /v1/cron/{name}", id: "getCron", summary: "Read a CronWorkflow", reply: one[api.Object]()},
		{route: "DELETE /v1/cron/{name}", id: "deleteCron", summary: "Delete a CronWorkflow, with its workflows outside the archive", reply: one[api.Object]()},
		{route: "POST /v1/cron/{name}/suspend", id: "suspendCron", summary: "Drop a CronWorkflow's instants until it is resumed", reply: one[api.Object]()},
		{route: "POST /v1/cron/{name}/resume", id: "resumeCron", summary: "Let a CronWorkflow fire again", reply: one[api.Object]()},
	}},
	{"Nodes", "The node's name, its ID or the beginning of that.", []operation{
		{route: "GET /v1/nodes", id: "listNodes", summary: "List the machines that run tasks", reply: page[api.Node]()},
		{route: "DELETE /v1/node/{name}", id: "purgeNode", summary: "Forget a node that is not connected", reply: one[api.Node]()},
		{route: "PUT /v1/node/{name}/drain", id: "drainNode", summary: "Give a node no more work", body: one[drainOptions](), reply: one[api.Node]()},
		{route: "DELETE /v1/node/{name}/drain", id: "undrainNode", summary: "End a node's drain", reply: one[api.Node]()},
	}},
	{"Operator", "The server's name, ID or RPC address.", []operation{
		{
			route: "GET /v1/servers", id: "listServers", summary: "List the servers, as the one that answers sees them", reply: one[[]api.Server](),
			details: "It needs no leader. The answer's `ETag` stands for all but `lastIndex`.",
			query: []*openapi3.Parameter{
				query("unchanged", text(), "The `ETag` of an earlier answer. The request waits until that differs."),
				query("wait", text().WithDefault("5m"), "How long to wait for that, such as `30s`; at most 10 minutes."),
			},
		},
		{route: "GET /v1/operator/check", id: "check", summary: "Test the invariants on live state", reply: one[api.CheckResult]()},
		{route: "GET /v1/operator/raft/peers", id: "listPeers", summary: "List the members of Raft", query: []*openapi3.Parameter{staleQuery}, reply: one[[]api.Server]()},
		{route: "DELETE /v1/operator/raft/peer/{name}", id: "removePeer", summary: "Remove a server that is down", ignoresKey: true, reply: one[api.Server]()},
		{route: "POST /v1/operator/raft/transfer", id: "transferLeadership", summary: "Hand the leadership to another server", ignoresKey: true, body: one[transferOptions](), reply: one[api.Server]()},
		{route: "GET /v1/operator/snapshot", id: "saveBackup", summary: "Download the whole state, with the values of Secrets", reply: opaque("application/gzip")},
		{
			route: "PUT /v1/operator/snapshot", id: "restoreBackup", summary: "Replace the whole state by a backup's, and pause scheduling",
			body: opaque("application/gzip"), needsBody: true, reply: one[api.RestoreResult](),
		},
		{route: "GET /v1/operator/scheduler", id: "getScheduler", summary: "Read whether scheduling is paused", reply: one[api.Scheduler]()},
		{route: "POST /v1/operator/scheduler/pause", id: "pauseScheduler", summary: "Hold back placements, timers and retention", reply: one[api.Scheduler]()},
		{route: "POST /v1/operator/scheduler/resume", id: "resumeScheduler", summary: "End a pause of scheduling", reply: one[api.Scheduler]()},
	}},
	{"Tokens", "The token's name.", []operation{
		{
			route: "POST /v1/acl/bootstrap", id: "bootstrap", summary: "Make the first token, which has every right", body: one[bootstrapOptions](), reply: one[api.Token](),
			details: "From then on each request needs a token.",
		},
		{route: "GET /v1/acl/self", id: "getOwnToken", summary: "Describe the request's own token", details: "404 if the cluster uses none.", query: []*openapi3.Parameter{staleQuery}, reply: one[api.Token]()},
		{route: "GET /v1/acl/tokens", id: "listTokens", summary: "List tokens, without their secrets", reply: page[api.Token]()},
		{route: "POST /v1/acl/tokens", id: "createToken", summary: "Make a token", body: one[tokenOptions](), needsBody: true, reply: one[api.Token]()},
		{route: "DELETE /v1/acl/token/{name}", id: "revokeToken", summary: "Revoke a token", reply: one[api.Token]()},
	}},
}
