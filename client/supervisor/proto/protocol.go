// Package proto is the protocol between an agent and its supervisor: msgpack over a Unix socket.
//
// The caller sends a Hello and gets a Welcome. On an agent's connection, Orders then flow one way and News the other.
// This file has the messages, and conn.go the connection.
package proto

import (
	"time"

	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Version has to stay as it is, because the supervisors of earlier releases may still be finishing their tasks.
// Messages only gain fields, and whatever a task needs that is new is an ability.
const Version = 1

// Hello opens every connection.
type Hello struct {
	Version int
	Node    structs.NodeID
	// Release is the version of the agent's binary, and Build tells that binary from all others.
	Release, Build string
	// Drivers are those asked for. None leaves the choice to the supervisor, and NeedsExec then forbids a fallback to raw_exec.
	Drivers   []string
	NeedsExec bool
	// IgnoreImages lets a task that names an image run as a program of the host.
	IgnoreImages bool
	// Hidden are the absolute paths to hide from tasks.
	Hidden    []string
	Retention Retention
	Consent   Consent
	Images    image.Settings
	// Address is where a daemon on the host's network is reached.
	Address string
	// Env is this agent's environment, which may differ from that of the agent that started the supervisor.
	Env []string
	// Local says that the node is the only one that its servers will ever have.
	Local bool
	// Retire says that the supervisor will never get another task.
	Retire bool
	// Predecessors are the slots of the retiring supervisors that this one is to follow.
	Predecessors []int
	// Logs, if set, makes this a connection for that one request, and not an agent's.
	Logs *msg.LogsRequest
	// Finished says that the log is complete, unless the supervisor runs its task.
	Finished bool
	// ImageOrder, if set, makes this a connection for that one order, which ImageNews answer.
	ImageOrder *msg.ImageOrder
}

// Retention bounds the logs that a supervisor of the first release keeps. Later ones leave that to the agent.
type Retention struct {
	Age   time.Duration
	Count int
	Bytes int64
}

// Consent is what a node's operator lets tasks have of the host. HostPaths are absolute.
type Consent struct {
	HostPaths                      []string
	Privileged, HostNetwork, Stubs bool
}

// Welcome answers a Hello.
type Welcome struct {
	Refusal string
	Status  Status
	Logs    *msg.LogsReply
}

// Status describes a supervisor. One of the first release sends only the first three fields.
type Status struct {
	PID     int
	Drivers []string
	// Fallback says why exec does not work, if raw_exec stands in for it and no driver runs images.
	Fallback string

	// Version and Build are those of the agent that started the supervisor.
	Version, Build string
	Abilities      structs.Abilities
	Retiring       bool
	// NoImages says why no driver for images works, if the agent named no driver.
	NoImages string
	// EngineDriver is the driver whose containers the engine at the address Engine runs. Both are empty if no driver has one.
	EngineDriver, Engine string
	// Supervisors lists this one, and then its predecessors.
	Supervisors []structs.Supervisor
}

// Describe returns what the servers are told of the supervisor.
func (s Status) Describe() structs.Supervisor {
	return structs.Supervisor{PID: s.PID, Version: s.Version, Abilities: s.Abilities}
}

// Orders go from the agent to the supervisor. Any of them may be given twice.
type Orders struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Allocations []*structs.Allocation
	Cleanups    []*structs.Cleanup
	// Refused says why some of Allocations must not start here. It does not affect one that has started.
	Refused map[structs.AllocationID]string
	// Confirmed are the allocations whose ends the servers have committed.
	Confirmed []structs.AllocationID
	// Finished are allocations that the node has run before, of which the ledger may have no note any more.
	Finished []structs.AllocationID
	// Listed answers News.Notes, once they are in the agent's inventory.
	Listed []ledger.Note
	// Flush asks for the notes at once. News.Flushed says when every allocation is in the inventory.
	Flush bool
	// Renew, unless zero, is when a heartbeat was sent that the servers have confirmed.
	Renew machine.Instant
	// Ping asks for news, even if there is nothing to tell.
	Ping bool
	// Survey asks which allocations run. News.Surveyed and News.Running answer it.
	Survey bool
	// Settle is the servers' answer to a registration. If it has tasks to stop, News.Settled says when they are gone.
	Settle *msg.RegisterReply
	// Drain ends every task within at most this grace. News.Drained says when they are gone.
	Drain *time.Duration
	// KeepTurns tells a retiring supervisor to release the turns that it holds for other supervisors' tasks, except those in TurnsOf.
	KeepTurns bool
	TurnsOf   []structs.AllocationID
}

// News goes from the supervisor to the agent.
type News struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Reports []structs.AllocationReport
	// Cleaned are the clean-ups that are done. Undeleted gives the cause for those that left an artifact behind.
	Cleaned   []uint64
	Undeleted map[uint64]string
	// Notes are for the agent's inventory. They are sent again until Orders.Listed has answered them.
	Notes []ledger.Note
	// These answer Orders.
	Surveyed, Settled, Drained, Flushed bool
	Running                             []structs.AllocationID
	// WantsRenewals is sent when the first task that may have a lease comes, and when the last has gone.
	WantsRenewals *bool
	// Supervisors replaces the list in Status when a predecessor has finished.
	Supervisors []structs.Supervisor
}
