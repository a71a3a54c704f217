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
	WorkflowSet       Method[structs.SetRequest, structs.ActionReply]      = "Workflow.Set"
	WorkflowRetry     Method[structs.RetryRequest, structs.ActionReply]    = "Workflow.Retry"
	WorkflowResubmit  Method[structs.ResubmitRequest, structs.ActionReply] = "Workflow.Resubmit"
)

// Reads of workflows.
const (
	WorkflowGet         Method[structs.WorkflowRequest, structs.WorkflowReply]                 = "Workflow.Get"
	WorkflowList        Method[structs.WorkflowsRequest, structs.Page[structs.ListedWorkflow]] = "Workflow.List"
	WorkflowSteps       Method[structs.StepsRequest, structs.StepsReply]                       = "Workflow.Steps"
	WorkflowAllocations Method[structs.StepsRequest, structs.StepsReply]                       = "Workflow.Allocations"
	WorkflowOutline     Method[structs.OutlineRequest, structs.StepsReply]                     = "Workflow.Outline"
	WorkflowChanges     Method[structs.ChangesRequest, structs.StepsReply]                     = "Workflow.Changes"
	WorkflowWhy         Method[structs.WhyRequest, structs.WhyReply]                           = "Workflow.Why"
)

// Locks.
const (
	LockList   Method[structs.ListRequest, structs.Page[*structs.LockDetail]] = "Lock.List"
	LockSet    Method[structs.LimitRequest, structs.LockDetail]               = "Lock.Set"
	LockDelete Method[structs.ObjectRequest, structs.LockDetail]              = "Lock.Delete"
)

// ConfigMaps.
const (
	ConfigMapApply  Method[structs.ApplyRequest, structs.ApplyReply]              = "ConfigMap.Apply"
	ConfigMapDelete Method[structs.ObjectRequest, structs.ConfigMapReply]         = "ConfigMap.Delete"
	ConfigMapGet    Method[structs.ConfigMapRequest, structs.ConfigMapReply]      = "ConfigMap.Get"
	ConfigMapList   Method[structs.ListRequest, structs.Page[*structs.ConfigMap]] = "ConfigMap.List"
)

// The cluster.
const (
	NodeList       Method[structs.ListRequest, structs.Page[*structs.Node]]      = "Node.List"
	AllocationList Method[structs.ListRequest, structs.Page[structs.PlacedStep]] = "Allocation.List"
	AllocationLogs Method[structs.LogsRequest, structs.LogsReply]                = "Allocation.Logs"
	StatusLeader   Method[structs.Empty, structs.LeaderReply]                    = "Status.Leader"
	OperatorCheck  Method[structs.QueryOptions, structs.CheckReply]              = "Operator.Check"
	SystemCollect  Method[structs.CollectRequest, structs.Empty]                 = "System.Collect"
)
