// Package rpc holds a server's endpoints. A call is forwarded to the server that should answer it (forward.go), and checked
// there against its method's rule (access.go). A write is validated here and handed to the leader's loop (write.go).
// A read is answered from one view of the state (query.go), a list in pages (page.go), and a large workflow in parts (workflow_parts.go).
//
// Each noun has a file that registers its methods at the top. locks.go is a short one to start with.
package rpc

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/rpc/memory"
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
	// Heard records that a node is alive.
	Heard(structs.NodeID)
}

// Peers is what the endpoints need to inspect and manage the other servers.
type Peers interface {
	Status() *msg.ServerStatus
	// HasNoState reports whether the server has not yet received any of its cluster's state.
	HasNoState() bool
	// ConfirmTokenless returns nil if the cluster is known to have no tokens, which an old state alone does not prove.
	ConfirmTokenless(context.Context) error
	// SpreadTokens returns once no other server can still take the cluster for one without tokens.
	SpreadTokens(context.Context)
	Founding() (*msg.FoundingReply, error)
	// NoteTime records the time that the leader has sent.
	NoteTime(structs.Time)
	// Others returns a Caller for each other member of Raft.
	Others() []transport.Caller
	Members(context.Context) []msg.Member
	RemovePeer(ctx context.Context, server string) (*msg.Member, error)
	// Transfer hands leadership to a server, or with no name to the fittest.
	Transfer(ctx context.Context, server string) (*msg.Member, error)
}

// Backups is what the endpoints need to save, restore and compare the whole state.
type Backups interface {
	Digest(*state.View) (string, error)
	Backup(to io.Writer, view *state.View) error
	// Restore replaces the state by a backup's, in which it records the request with its RestoreDigest. It returns the new index.
	Restore(ctx context.Context, requestID string, backup io.Reader) (structs.Index, error)
}

// Changes is what the endpoints need to know about recent plans.
type Changes interface {
	// Changed lists the steps of a workflow that were written after one index and up to another, if that is still known.
	Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool)
	// Passed returns a channel that is closed once the state is no longer at index.
	Passed(index structs.Index) <-chan struct{}
}

// Config holds what the endpoints depend on.
type Config struct {
	Store   *state.Store
	Changes Changes
	Leader  Leader
	Peers   Peers
	Backups Backups
	Nodes   *Nodes
	// NeedsToken refuses users without a token even before the first is made.
	NeedsToken bool
	// GossipKey is nil if the servers have none. Knowing it proves the right to make the first token.
	GossipKey []byte
	// Labels gives the labels that a workflow is shown with, which are the ones that selectors match.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Memory, if set, is the agent's budget for users' requests.
	Memory *memory.Budget
	// Parked, if set, counts the queries that wait.
	Parked *atomic.Int64
	// Stopping closes when the server shuts down.
	Stopping <-chan struct{}
}

// endpoints is the receiver of every handler.
type endpoints struct {
	Config
	mux     *transport.Mux
	parsers parserSlots
	// checking has a value while a check runs, and transfers counts the backups that are being saved or restored.
	checking  chan struct{}
	transfers atomic.Int64
}

// NewMux returns the methods of a server.
func NewMux(c Config) *transport.Mux {
	e := &endpoints{Config: c, mux: &transport.Mux{Memory: c.Memory}, parsers: newParserSlots()}
	e.serveFiles()
	e.serveWorkflowActions()
	e.serveWorkflows()
	e.serveSteps()
	e.serveObjects()
	e.serveKeys()
	e.serveLocks()
	e.serveNodes()
	e.serveDisks()
	e.serveImages()
	e.serveCluster()
	e.serveBackups()
	e.serveTokens()
	return e.mux
}

// Contact is what a server knows about the leader.
type Contact struct {
	// Address is empty if no leader is known.
	Address string
	// Age is the time since the leader was last heard from; zero on the leader itself.
	Age time.Duration
}
