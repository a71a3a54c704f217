package transport

import "github.com/weirflow/weir/structs"

// Writes to workflows.
const (
	WorkflowSubmit    Method[structs.FileRequest, structs.ActionReply]     = "Workflow.Submit"
	WorkflowStop      Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Stop"
	WorkflowTerminate Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Terminate"
	WorkflowDelete    Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Delete"
	WorkflowSubmitJob Method[structs.FileRequest, structs.ActionReply]     = "Workflow.SubmitJob"
	WorkflowSuspend   Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Suspend"
	WorkflowResume    Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Resume"
	WorkflowUnsuspend Method[structs.ObjectRequest, structs.ActionReply]   = "Workflow.Unsuspend"
	WorkflowSet       Method[structs.SetRequest, structs.ActionReply]      = "Workflow.Set"
	WorkflowRetry     Method[structs.RetryRequest, structs.ActionReply]    = "Workflow.Retry"
	WorkflowResubmit  Method[structs.ResubmitRequest, structs.ActionReply] = "Workflow.Resubmit"
)

// Reads of workflows.
const (
	WorkflowGet         Method[structs.WorkflowRequest, structs.WorkflowReply]                 = "Workflow.Get"
	WorkflowList        Method[structs.WorkflowsRequest, structs.Page[structs.ListedWorkflow]] = "Workflow.List"
	WorkflowSearch      Method[structs.SearchRequest, structs.SearchReply]                     = "Workflow.Search"
	WorkflowSteps       Method[structs.StepsRequest, structs.StepsReply]                       = "Workflow.Steps"
	WorkflowAllocations Method[structs.StepsRequest, structs.StepsReply]                       = "Workflow.Allocations"
	WorkflowSketch      Method[structs.SketchRequest, structs.SketchReply]                     = "Workflow.Sketch"
	WorkflowStep        Method[structs.StepRequest, structs.StepReply]                         = "Workflow.Step"
	WorkflowOutline     Method[structs.OutlineRequest, structs.StepsReply]                     = "Workflow.Outline"
	WorkflowChanges     Method[structs.ChangesRequest, structs.StepsReply]                     = "Workflow.Changes"
	WorkflowWhy         Method[structs.WhyRequest, structs.WhyReply]                           = "Workflow.Why"
)

// FileLint checks a file against the stored templates, and stores nothing.
const FileLint Method[structs.LintRequest, structs.LintReply] = "File.Lint"

// Locks.
const (
	LockGet    Method[structs.LockRequest, structs.LockReply]                 = "Lock.Get"
	LockList   Method[structs.ListRequest, structs.Page[*structs.LockDetail]] = "Lock.List"
	LockSet    Method[structs.LimitRequest, structs.LockDetail]               = "Lock.Set"
	LockDelete Method[structs.ObjectRequest, structs.LockDetail]              = "Lock.Delete"
)

// ConfigMaps and Secrets.
const (
	ObjectApply     Method[structs.ApplyRequest, structs.ApplyReply]                  = "Object.Apply"
	ConfigMapDelete Method[structs.ObjectRequest, structs.ConfigMapReply]             = "ConfigMap.Delete"
	ConfigMapGet    Method[structs.NameRequest, structs.ConfigMapReply]               = "ConfigMap.Get"
	ConfigMapList   Method[structs.ListRequest, structs.Page[*structs.ConfigMap]]     = "ConfigMap.List"
	SecretDelete    Method[structs.ObjectRequest, structs.SecretReply]                = "Secret.Delete"
	SecretGet       Method[structs.NameRequest, structs.SecretReply]                  = "Secret.Get"
	SecretList      Method[structs.ListRequest, structs.Page[*structs.SecretOutline]] = "Secret.List"
)

// The cluster.
const (
	NodeList       Method[structs.ListRequest, structs.Page[*structs.Node]]      = "Node.List"
	AllocationList Method[structs.ListRequest, structs.Page[structs.PlacedStep]] = "Allocation.List"
	AllocationLogs Method[structs.StepLogsRequest, structs.LogsReply]            = "Allocation.Logs"
	StatusLeader   Method[structs.QueryOptions, structs.LeaderReply]             = "Status.Leader"
	OperatorCheck  Method[structs.QueryOptions, structs.CheckReply]              = "Operator.Check"
	SystemCollect  Method[structs.CollectRequest, structs.Empty]                 = "System.Collect"
)

// Nodes and scheduling, as an operator steers them.
const (
	NodeDrain      Method[structs.DrainRequest, structs.DrainReply]     = "Node.Drain"
	NodePurge      Method[structs.ObjectRequest, structs.Node]          = "Node.Purge"
	SchedulerGet   Method[structs.QueryOptions, structs.SchedulerReply] = "Scheduler.Get"
	SchedulerPause Method[structs.PauseRequest, structs.SchedulerReply] = "Scheduler.Pause"
)

// Tokens.
const (
	TokenBootstrap Method[structs.BootstrapRequest, structs.TokenReply]      = "Token.Bootstrap"
	TokenCreate    Method[structs.TokenRequest, structs.TokenReply]          = "Token.Create"
	TokenRevoke    Method[structs.ObjectRequest, structs.TokenReply]         = "Token.Revoke"
	TokenList      Method[structs.ListRequest, structs.Page[*structs.Token]] = "Token.List"
	TokenAccess    Method[structs.AccessRequest, structs.TokenReply]         = "Token.Access"
)

// The servers, as an operator sees them.
const (
	OperatorMembers    Method[structs.QueryOptions, structs.MembersReply]   = "Operator.Members"
	OperatorRemovePeer Method[structs.PeerRequest, structs.Member]          = "Operator.RemovePeer"
	OperatorTransfer   Method[structs.TransferRequest, structs.Member]      = "Operator.Transfer"
	OperatorBackup     Method[structs.QueryOptions, structs.BackupReply]    = "Operator.Backup"
	OperatorRestore    Method[structs.RestoreRequest, structs.RestoreReply] = "Operator.Restore"
)

// What agents ask of one particular server. These are never forwarded.
const (
	ServerStatus   Method[structs.QueryOptions, structs.ServerStatus] = "Server.Status"
	ServerFounding Method[structs.Empty, structs.FoundingReply]       = "Server.Founding"
	// ServerLogs reads a log from a node that is connected to that server.
	ServerLogs Method[structs.LogsRequest, structs.LogsReply] = "Server.Logs"
)

// Templates, CronWorkflows and claims.
const (
	ObjectList   Method[structs.ObjectsRequest, structs.Page[structs.ObjectDetail]] = "Object.List"
	ObjectDelete Method[structs.KindRequest, structs.ObjectDetail]                  = "Object.Delete"
	CronSuspend  Method[structs.SuspendCronRequest, structs.ObjectDetail]           = "Cron.Suspend"
)

// Artifacts.
const (
	// WorkflowArtifacts lists the steps whose tasks have saved any.
	WorkflowArtifacts Method[structs.StepsRequest, structs.StepsReply]               = "Workflow.Artifacts"
	WorkflowArtifact  Method[structs.StepArtifactRequest, structs.StepArtifactReply] = "Workflow.Artifact"
	// ServerArtifact has the request's Node read it, if that is connected to that server.
	ServerArtifact Method[structs.ArtifactRequest, structs.ArtifactReply] = "Server.Artifact"
)
