// Package rpc holds a server's endpoints. A call is routed to the server that should answer it, and checked against its
// method's rule there. A write is parsed and validated here and then handed to the
// leader's loop; a read is answered from one view of the state, which the one blocking-query helper picks.
package rpc

import (
	"context"
	"sync/atomic"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Leader is what the endpoints need of Raft and of the leader's loop.
// Write and Confirm refuse as Elsewhere on a server that does not lead.
type Leader interface {
	// Route says where calls for the leader go now.
	Route() Route
	// Write puts writes in the inbox, and returns their outcomes once those are committed.
	Write(ctx context.Context, writes ...msg.Write) ([]msg.Outcome, error)
	// Confirm returns once this server is known to lead, so that its state holds every write
	// acknowledged before the call. The channel closes when it stops leading.
	Confirm(ctx context.Context) (lost <-chan struct{}, err error)
	// Contact says who leads, as far as this server knows.
	Contact() Contact
	// Heard restarts the clock of a node's silence.
	Heard(structs.NodeID)
}

// Peers is what the endpoints need to know of the other servers, and do to them.
type Peers interface {
	Status() *msg.ServerStatus
	// Blank reports whether the server has yet to get the first of its cluster's state.
	Blank() bool
	// ConfirmTokenless returns nil if the cluster is known to have no tokens, which an old state alone does not prove.
	ConfirmTokenless(context.Context) error
	// SpreadTokens returns once no other server can still take the cluster for one without tokens.
	SpreadTokens(context.Context)
	Founding() (*msg.FoundingReply, error)
	// Others reaches each other member of Raft.
	Others() []transport.Caller
	Members(context.Context) []msg.Member
	RemovePeer(ctx context.Context, server string) (*msg.Member, error)
	// Transfer hands leadership to a server, or with no name to the fittest.
	Transfer(ctx context.Context, server string) (*msg.Member, error)
}

// Backups is what the endpoints need of the stored format.
type Backups interface {
	Digest(*state.View) (string, error)
	Backup(*state.View) ([]byte, error)
	// Restore replaces the state by a backup's, in which it records the request. It returns the new index.
	Restore(ctx context.Context, request structs.Request, backup []byte) (structs.Index, error)
}

// History is what the endpoints need to know of the latest plans.
type History interface {
	// Changed lists the steps of a workflow that were written after one index and up to another, if that is still known.
	Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool)
	// Passed returns a channel that is closed once the state is no longer at index.
	Passed(index structs.Index) <-chan struct{}
}

// Config is what the endpoints work on.
type Config struct {
	Store   *state.Store
	History History
	Leader  Leader
	Peers   Peers
	Backups Backups
	Nodes   *Nodes
	// NeedsToken refuses users without a token even before the first is made.
	NeedsToken bool
	// GossipKey, if the servers have one, is what proves the right to make the first token.
	GossipKey []byte
	// Labels gives the labels that a workflow is shown with, which are the ones that selectors match.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Parked, if set, counts the queries that wait.
	Parked *atomic.Int64
	// Stopping closes when the server shuts down.
	Stopping <-chan struct{}
}

type endpoints struct {
	Config
	mux     *transport.Mux
	parsers parsers
}

// NewMux returns the methods of a server.
func NewMux(c Config) *transport.Mux {
	e := &endpoints{Config: c, mux: &transport.Mux{}, parsers: newParsers()}
	e.serveWorkflows()
	e.serveObjects()
	e.serveOperators()
	e.serveAgents()
	return e.mux
}

func (e *endpoints) serveWorkflows() {
	serve(e, transport.WorkflowSubmit, somewhere(structs.RightSubmit), e.submit)
	serve(e, transport.WorkflowSubmitJob, somewhere(structs.RightSubmit), e.submitJob)
	serve(e, transport.WorkflowStop, submitters, e.shutDown(structs.ShutdownStop))
	serve(e, transport.WorkflowTerminate, submitters, e.shutDown(structs.ShutdownTerminate))
	serve(e, transport.WorkflowDelete, submitters, e.deleteWorkflow)
	serve(e, transport.WorkflowSuspend, submitters, e.suspend)
	serve(e, transport.WorkflowResume, submitters, e.resume)
	serve(e, transport.WorkflowUnsuspend, submitters, e.unsuspend)
	serve(e, transport.WorkflowSet, submitters, e.set)
	serve(e, transport.WorkflowRetry, submitters, e.retry)
	serve(e, transport.WorkflowResubmit, submitters, e.resubmit)

	serve(e, transport.WorkflowGet, readers, e.getWorkflow)
	serve(e, transport.WorkflowWhy, readers, e.explain)
	serve(e, transport.WorkflowList, listers, e.listWorkflows)
	serve(e, transport.WorkflowSearch, listers, e.search)
	serve(e, transport.WorkflowSteps, readers, e.listSteps((*structs.Step).Listed))
	serve(e, transport.WorkflowAllocations, readers, e.listSteps(placed))
	serve(e, transport.WorkflowOutline, readers, e.outline)
	serve(e, transport.WorkflowSketch, readers, e.sketch)
	serve(e, transport.WorkflowStep, readers, e.getStep)
	serve(e, transport.WorkflowChanges, readers, e.changes)
	serve(e, transport.AllocationList, listers, e.listAllocations)
	serve(e, transport.AllocationLogs, readers, e.logs)
	serve(e, transport.WorkflowArtifacts, readers, e.listSteps(hasSaved))
	serve(e, transport.WorkflowArtifact, readers, e.readArtifact)
}

func (e *endpoints) serveObjects() {
	serve(e, transport.ObjectApply, somewhere(structs.RightSubmit), e.apply)
	serve(e, transport.FileLint, anyReader, e.lint)
	serve(e, transport.ConfigMapDelete, admins, e.deleteConfigMap)
	serve(e, transport.ConfigMapGet, readers, e.getConfigMap)
	serve(e, transport.ConfigMapList, listers, e.listConfigMaps)
	serve(e, transport.SecretDelete, admins, e.deleteSecret)
	serve(e, transport.SecretGet, readers, e.getSecret)
	serve(e, transport.SecretList, listers, e.listSecrets)
	serve(e, transport.ObjectList, objectReaders, e.listObjects)
	serve(e, transport.ObjectDelete, objectAdmins, e.deleteObject)
	serve(e, transport.CronSuspend, submitters, e.suspendCron)

	serve(e, transport.LockList, listers, e.listLocks)
	serve(e, transport.LockGet, readers, e.getLock)
	serve(e, transport.LockSet, lockAdmins, e.setLock)
	serve(e, transport.LockDelete, lockAdmins, e.deleteLock)
}

func (e *endpoints) serveOperators() {
	serve(e, transport.StatusLeader, e.leaderAskers, e.leader)
	serve(e, transport.NodeList, anyReader, e.listNodes)
	serve(e, transport.NodeDrain, operators, e.drain)
	serve(e, transport.NodePurge, operators, e.purge)
	serve(e, transport.SchedulerGet, anyReader, e.getScheduler)
	serve(e, transport.SchedulerPause, operators, e.pause)
	serve(e, transport.SystemCollect, operators, e.collect)

	serve(e, transport.OperatorCheck, operators, e.check)
	serve(e, transport.OperatorMembers, anyReader, e.members)
	serve(e, transport.OperatorRemovePeer, operators, e.removePeer)
	serve(e, transport.OperatorTransfer, operators, e.transfer)
	serve(e, transport.OperatorBackup, operators, e.backup)
	serve(e, transport.OperatorRestore, operators, bringingTokens(e, e.restore))

	serve(e, transport.TokenBootstrap, anybody, bringingTokens(e, e.bootstrap))
	serve(e, transport.TokenAccess, holders, e.access)
	serve(e, transport.TokenCreate, operators, e.createToken)
	serve(e, transport.TokenRevoke, operators, e.revokeToken)
	serve(e, transport.TokenList, operators, e.listTokens)
}

func (e *endpoints) serveAgents() {
	serve(e, transport.NodeRegister, theNode, e.register)
	serve(e, transport.NodeHeartbeat, theNode, e.heartbeat)
	serve(e, transport.NodeLeave, theNode, e.leave)
	serve(e, transport.NodeFeed, theNode, e.feed)
	serve(e, transport.NodeReport, theNode, e.report)
	serve(e, transport.NodeArtifact, theNode, e.relayArtifact)

	serveHere(e, transport.ServerStatus, agents, e.status)
	serveHere(e, transport.ServerFounding, servers, e.founding)
	serveHere(e, transport.ServerLogs, servers, e.logsHere)
	serveHere(e, transport.ServerArtifact, servers, e.artifactHere)
}
