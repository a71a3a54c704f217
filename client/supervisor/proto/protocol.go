package proto

import (
	"bufio"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Version is spoken to the supervisors of all earlier releases too, which may still be finishing their tasks.
// So messages only gain fields, and what a task needs that is new is an ability.
const Version = 1

// Hello opens every connection. An agent's goes on with Orders one way and News the other.
type Hello struct {
	Version int
	// Drivers are those asked for. None leaves the choice to the supervisor.
	Drivers []string
	// NeedsExec refuses to choose raw_exec in place of exec.
	NeedsExec bool
	// These are as in Options.
	IgnoreImages bool
	Node         structs.NodeID
	Hidden       []string
	Retention    Retention
	Consent      Consent
	Address      string
	// Env is the agent's environment, which may differ from that of the agent that started the supervisor.
	Env []string
	// Release is the version of the agent's binary, and Build tells that from all others. A supervisor has those of the agent that started it.
	Release, Build string
	// Retire says that the supervisor gets no new task, ever again.
	Retire bool
	// Predecessors are the slots of the retiring supervisors that this one is to follow.
	Predecessors []int
	// Logs, if set, makes this a connection for that one request.
	Logs *msg.LogsRequest
}

// Welcome answers hello.
type Welcome struct {
	Refusal string
	Status  Status
	Logs    *msg.LogsReply
}

// Status describes a supervisor as an agent finds it. One of the first release has only the first three fields.
type Status struct {
	PID     int
	Drivers []string
	// Fallback, if raw_exec only stands in for exec and no driver runs images, says why exec does not work.
	Fallback string

	Version, Build string
	Abilities      structs.Abilities
	Retiring       bool
	// Supervisors are this one, and then its predecessors.
	Supervisors []structs.Supervisor
}

func (s Status) Describe() structs.Supervisor {
	return structs.Supervisor{PID: s.PID, Version: s.Version, Abilities: s.Abilities}
}

// Orders go from the agent to the supervisor.
type Orders struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Allocations []*structs.Allocation
	Cleanups    []*structs.Cleanup
	// Confirmed are the allocations whose ends the servers have committed.
	Confirmed []structs.AllocationID
	// Renew, unless zero, is when a heartbeat was sent that the servers have confirmed.
	Renew machine.Instant
	// Survey is answered by News.Surveyed and Running.
	Survey bool
	// Settle, if it has tasks to stop, is answered by News.Settled once they are gone.
	Settle *msg.RegisterReply
	// Drain ends every task within at most this grace, and is answered by News.Drained.
	Drain *time.Duration
	// KeepTurns tells a retiring supervisor to give back the turns that it holds for other supervisors' tasks, but for TurnsOf.
	KeepTurns bool
	TurnsOf   []structs.AllocationID
}

// News goes from the supervisor to the agent.
type News struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Reports  []structs.AllocationReport
	Cleaned  []uint64
	Surveyed bool
	Running  []structs.AllocationID
	Settled  bool
	Drained  bool
	// WantsRenewals is set when the first task that may have a lease comes, and when the last has gone.
	WantsRenewals *bool
	// Undeleted says why, for those of Cleaned that have left an artifact behind.
	Undeleted map[uint64]string
	// Supervisors, as in Status, is set when a predecessor has finished.
	Supervisors []structs.Supervisor
}

// Wire carries messages over a socket. Any goroutine may send; one may receive.
type Wire struct {
	*net.UnixConn
	decoder *codec.Decoder

	sending sync.Mutex
	out     *bufio.Writer
	encoder *codec.Encoder
}

func NewWire(conn *net.UnixConn) *Wire {
	out := bufio.NewWriter(conn)
	return &Wire{UnixConn: conn, decoder: codec.NewDecoder(bufio.NewReader(conn), msgpack.Lenient), out: out, encoder: codec.NewEncoder(out, msgpack.Lenient)}
}

// WireFromFile takes over a socket.
func WireFromFile(file *os.File) (*Wire, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return NewWire(conn.(*net.UnixConn)), nil
}

func (w *Wire) Send(message any) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *Wire) Receive(message any) error { return w.decoder.Decode(message) }

// Consent is what a node's operator lets tasks have of the host.
type Consent struct {
	// HostPaths are absolute.
	HostPaths  []string
	Privileged bool
	Stubs      bool
}

// Retention bounds the logs of finished allocations that a node keeps. Whichever bound is reached first applies, to the oldest.
type Retention struct {
	Age   time.Duration
	Count int
	Bytes int64
}

func SocketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "agent"), nil
}
