package transport

import "github.com/weirflow/weir/structs"

// What a node calls on the servers.
const (
	NodeRegister  Method[structs.RegisterRequest, structs.RegisterReply]   = "Node.Register"
	NodeHeartbeat Method[structs.HeartbeatRequest, structs.HeartbeatReply] = "Node.Heartbeat"
	NodeLeave     Method[structs.LeaveRequest, structs.Empty]              = "Node.Leave"
	NodeFeed      Method[structs.FeedRequest, structs.FeedReply]           = "Node.Feed"
	NodeReport    Method[structs.ReportRequest, structs.Empty]             = "Node.Report"
	// NodeArtifact reads from the node that holds an artifact. It fails as unavailable while that may yet come back.
	NodeArtifact Method[structs.ArtifactRequest, structs.ArtifactReply] = "Node.Artifact"
)

// What the servers call on a node.
const (
	ClientLogs Method[structs.LogsRequest, structs.LogsReply] = "Client.Logs"
	// ClientArtifact reads an artifact that the node holds, or one in S3.
	ClientArtifact Method[structs.ArtifactRequest, structs.ArtifactReply] = "Client.Artifact"
)
