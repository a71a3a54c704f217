package msg

import "github.com/weirflow/weir/structs"

// Namespaced is a request about one namespace, in which its sender needs rights.
type Namespaced interface{ InNamespace() string }

func (r *ObjectRequest) InNamespace() string   { return r.Namespace }
func (r *ListRequest) InNamespace() string     { return r.Namespace }
func (r *NameRequest) InNamespace() string     { return r.Namespace }
func (r *StepLogsRequest) InNamespace() string { return r.Namespace }

// OfNode is a request that only the node which it names may send.
type OfNode interface{ NodeID() structs.NodeID }

func (r *RegisterRequest) NodeID() structs.NodeID  { return r.Node.ID }
func (r *HeartbeatRequest) NodeID() structs.NodeID { return r.Node }
func (r *LeaveRequest) NodeID() structs.NodeID     { return r.Node }
func (r *FeedRequest) NodeID() structs.NodeID      { return r.Node }
func (r *ReportRequest) NodeID() structs.NodeID    { return r.Node }
func (r *ArtifactRequest) NodeID() structs.NodeID  { return r.Node }
