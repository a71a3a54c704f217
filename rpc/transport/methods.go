package transport

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Files, which are submitted, applied or only checked.
const (
	WorkflowSubmit    Method[msg.FileRequest, msg.ActionReply] = "Workflow.Submit"
	WorkflowSubmitJob Method[msg.FileRequest, msg.ActionReply] = "Workflow.SubmitJob"
	ObjectApply       Method[msg.ApplyRequest, msg.ApplyReply] = "Object.Apply"
	FileLint          Method[msg.LintRequest, msg.LintReply]   = "File.Lint"
)

// Actions on workflows.
const (
	WorkflowStop      Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Stop"
	WorkflowTerminate Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Terminate"
	WorkflowDelete    Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Delete"
	WorkflowSuspend   Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Suspend"
	WorkflowResume    Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Resume"
	WorkflowUnsuspend Method[msg.ObjectRequest, msg.ActionReply]   = "Workflow.Unsuspend"
	WorkflowSet       Method[msg.SetRequest, msg.ActionReply]      = "Workflow.Set"
	WorkflowRetry     Method[msg.RetryRequest, msg.ActionReply]    = "Workflow.Retry"
	WorkflowResubmit  Method[msg.ResubmitRequest, msg.ActionReply] = "Workflow.Resubmit"
)

// Reads of workflows and their steps.
const (
	WorkflowGet         Method[msg.WorkflowRequest, msg.WorkflowReply]             = "Workflow.Get"
	WorkflowWhy         Method[msg.WhyRequest, msg.WhyReply]                       = "Workflow.Why"
	WorkflowList        Method[msg.WorkflowsRequest, msg.Page[msg.ListedWorkflow]] = "Workflow.List"
	WorkflowSearch      Method[msg.SearchRequest, msg.SearchReply]                 = "Workflow.Search"
	WorkflowLabels      Method[msg.LabelsRequest, msg.Page[string]]                = "Workflow.Labels"
	WorkflowSteps       Method[msg.StepsRequest, msg.StepsReply]                   = "Workflow.Steps"
	WorkflowAllocations Method[msg.StepsRequest, msg.StepsReply]                   = "Workflow.Allocations"
	WorkflowOutline     Method[msg.OutlineRequest, msg.StepsReply]                 = "Workflow.Outline"
	WorkflowChanges     Method[msg.ChangesRequest, msg.StepsReply]                 = "Workflow.Changes"
	WorkflowSketch      Method[msg.SketchRequest, msg.SketchReply]                 = "Workflow.Sketch"
	WorkflowStep        Method[msg.StepRequest, msg.StepReply]                     = "Workflow.Step"
	AllocationList      Method[msg.ListRequest, msg.Page[msg.PlacedStep]]          = "Allocation.List"
	AllocationLogs      Method[msg.StepLogsRequest, msg.LogsReply]                 = "Allocation.Logs"
	// WorkflowArtifacts lists the steps that have saved an artifact.
	WorkflowArtifacts Method[msg.StepsRequest, msg.StepsReply]               = "Workflow.Artifacts"
	WorkflowArtifact  Method[msg.StepArtifactRequest, msg.StepArtifactReply] = "Workflow.Artifact"
)

// Stored objects, locks and tokens. The Object methods are for templates, CronWorkflows and claims.
const (
	ConfigMapGet    Method[msg.ConfigMapRequest, msg.ConfigMapReply]          = "ConfigMap.Get"
	ConfigMapList   Method[msg.ListRequest, msg.Page[*msg.ConfigMapDetail]]   = "ConfigMap.List"
	ConfigMapDelete Method[msg.ObjectRequest, msg.ConfigMapReply]             = "ConfigMap.Delete"
	SecretGet       Method[msg.NameRequest, msg.SecretReply]                  = "Secret.Get"
	SecretList      Method[msg.ListRequest, msg.Page[*structs.SecretOutline]] = "Secret.List"
	SecretDelete    Method[msg.ObjectRequest, msg.SecretReply]                = "Secret.Delete"
	ObjectList      Method[msg.ObjectsRequest, msg.Page[msg.ObjectDetail]]    = "Object.List"
	ClaimList       Method[msg.ListRequest, msg.Page[msg.ClaimDetail]]        = "Claim.List"
	KeyList         Method[msg.ListRequest, msg.Page[msg.KeyDetail]]          = "Key.List"
	KeyDelete       Method[msg.ObjectRequest, msg.KeyDetail]                  = "Key.Delete"
	ObjectDelete    Method[msg.KindRequest, msg.ObjectDetail]                 = "Object.Delete"
	CronSuspend     Method[msg.SuspendCronRequest, msg.ObjectDetail]          = "Cron.Suspend"
	LockGet         Method[msg.LockRequest, msg.LockReply]                    = "Lock.Get"
	LockList        Method[msg.ListRequest, msg.Page[*msg.LockDetail]]        = "Lock.List"
	LockSet         Method[msg.LimitRequest, msg.LockDetail]                  = "Lock.Set"
	LockDelete      Method[msg.ObjectRequest, msg.LockDetail]                 = "Lock.Delete"
	TokenBootstrap  Method[msg.BootstrapRequest, msg.TokenReply]              = "Token.Bootstrap"
	TokenCreate     Method[msg.TokenRequest, msg.TokenReply]                  = "Token.Create"
	TokenRevoke     Method[msg.ObjectRequest, msg.TokenReply]                 = "Token.Revoke"
	TokenList       Method[msg.ListRequest, msg.Page[*structs.Token]]         = "Token.List"
	TokenAccess     Method[msg.AccessRequest, msg.TokenReply]                 = "Token.Access"
)

// The cluster, as an operator sees and steers it.
const (
	StatusLeader       Method[msg.QueryOptions, msg.LeaderReply]        = "Status.Leader"
	NodeList           Method[msg.ListRequest, msg.Page[*structs.Node]] = "Node.List"
	NodeDisk           Method[msg.DiskRequest, msg.DiskUsage]           = "Node.Disk"
	NodeDrain          Method[msg.DrainRequest, msg.DrainReply]         = "Node.Drain"
	NodePurge          Method[msg.ObjectRequest, structs.Node]          = "Node.Purge"
	SchedulerGet       Method[msg.QueryOptions, msg.SchedulerReply]     = "Scheduler.Get"
	SchedulerPause     Method[msg.PauseRequest, msg.SchedulerReply]     = "Scheduler.Pause"
	SystemCollect      Method[msg.CollectRequest, msg.Empty]            = "System.Collect"
	OperatorCheck      Method[msg.QueryOptions, msg.CheckReply]         = "Operator.Check"
	OperatorMembers    Method[msg.QueryOptions, msg.MembersReply]       = "Operator.Members"
	OperatorRemovePeer Method[msg.PeerRequest, msg.Member]              = "Operator.RemovePeer"
	OperatorTransfer   Method[msg.TransferRequest, msg.Member]          = "Operator.Transfer"
)

// A node's images.
const (
	ImageList  Method[msg.ImagesRequest, msg.ImagesReply] = "Image.List"
	ImagePull  Method[msg.PullRequest, msg.ImagesReply]   = "Image.Pull"
	ImageLoad  Method[msg.LoadRequest, msg.ImagesReply]   = "Image.Load"
	ImagePrune Method[msg.PruneRequest, msg.ImagesReply]  = "Image.Prune"
)

// Backups. Agents of the first release know only the last two, which carry a backup in one message.
const (
	OperatorStreamBackup  Method[msg.BackupRequest, msg.Part]                = "Operator.StreamBackup"
	OperatorStreamRestore Method[msg.StreamRestoreRequest, msg.RestoreReply] = "Operator.StreamRestore"
	OperatorBackup        Method[msg.QueryOptions, msg.BackupReply]          = "Operator.Backup"
	OperatorRestore       Method[msg.RestoreRequest, msg.RestoreReply]       = "Operator.Restore"
)

// What a node calls on the servers.
const (
	NodeRegister  Method[msg.RegisterRequest, msg.RegisterReply]   = "Node.Register"
	NodeHeartbeat Method[msg.HeartbeatRequest, msg.HeartbeatReply] = "Node.Heartbeat"
	NodeLeave     Method[msg.LeaveRequest, msg.Empty]              = "Node.Leave"
	NodeFeed      Method[msg.FeedRequest, msg.FeedReply]           = "Node.Feed"
	NodeReport    Method[msg.ReportRequest, msg.Empty]             = "Node.Report"
	NodeNeeded    Method[msg.NeededRequest, msg.NeededReply]       = "Node.Needed"
	// NodeArtifact reads from the node that holds an artifact. It fails as unavailable while that node may still come back.
	NodeArtifact Method[msg.ArtifactRequest, msg.ArtifactReply] = "Node.Artifact"
	// NodeMove reads a drained node's files for their receiver, and NodeMoved says how far that has got.
	NodeMove  Method[msg.MoveRequest, msg.MoveReply] = "Node.Move"
	NodeMoved Method[msg.MovedEvent, msg.Empty]      = "Node.Moved"
)

// What agents ask of one particular server. These are never forwarded.
const (
	ServerStatus   Method[msg.QueryOptions, msg.ServerStatus] = "Server.Status"
	ServerFounding Method[msg.Empty, msg.FoundingReply]       = "Server.Founding"
	// ServerTime tells a follower the leader's time.
	ServerTime Method[msg.TimeRequest, msg.Empty] = "Server.Time"
	// ServerDisk asks a node that is connected to that server for its use of its disk.
	ServerDisk Method[msg.DiskRequest, msg.DiskUsage] = "Server.Disk"
	// ServerLogs reads a log from a node that is connected to that server.
	ServerLogs Method[msg.LogsRequest, msg.LogsReply] = "Server.Logs"
	// ServerArtifact reads an artifact from a node that is connected to that server.
	ServerArtifact Method[msg.ArtifactRequest, msg.ArtifactReply] = "Server.Artifact"
	// ServerImages passes an order on to a node that is connected to that server.
	ServerImages Method[msg.ImageOrder, msg.ImagesReply] = "Server.Images"
	// ServerMove reads the files of a drained node that is connected to that server.
	ServerMove Method[msg.MoveRequest, msg.MoveReply] = "Server.Move"
)

// What the servers call on a node.
const (
	ClientLogs Method[msg.LogsRequest, msg.LogsReply] = "Client.Logs"
	ClientDisk Method[msg.DiskRequest, msg.DiskUsage] = "Client.Disk"
	// ClientArtifact reads an artifact that the node holds, or one in a repository.
	ClientArtifact Method[msg.ArtifactRequest, msg.ArtifactReply] = "Client.Artifact"
	// ClientImages lists or changes the images that the node keeps.
	ClientImages Method[msg.ImageOrder, msg.ImagesReply] = "Client.Images"
	// ClientMove reads the files of a drained node.
	ClientMove Method[msg.MoveRequest, msg.MoveReply] = "Client.Move"
)
