package transport

import (
	"github.com/weirflow/weir/structs/msg"
)

// What a node calls on the servers.
const (
	NodeRegister  Method[msg.RegisterRequest, msg.RegisterReply]   = "Node.Register"
	NodeHeartbeat Method[msg.HeartbeatRequest, msg.HeartbeatReply] = "Node.Heartbeat"
	NodeLeave     Method[msg.LeaveRequest, msg.Empty]              = "Node.Leave"
	NodeFeed      Method[msg.FeedRequest, msg.FeedReply]           = "Node.Feed"
	NodeReport    Method[msg.ReportRequest, msg.Empty]             = "Node.Report"
	// NodeArtifact reads from the node that holds an artifact. It fails as unavailable while that may yet come back.
	NodeArtifact Method[msg.ArtifactRequest, msg.ArtifactReply] = "Node.Artifact"
)

// What the servers call on a node.
const (
	ClientLogs Method[msg.LogsRequest, msg.LogsReply] = "Client.Logs"
	// ClientArtifact reads an artifact that the node holds, or one in S3.
	ClientArtifact Method[msg.ArtifactRequest, msg.ArtifactReply] = "Client.Artifact"
)
