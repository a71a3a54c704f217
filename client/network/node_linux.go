package network

import (
	"context"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

const (
	// spareNamespaces are made ahead of need. Making one takes a millisecond or more, and so does the kernel's work to remove it.
	spareNamespaces = 2
	// mostIdleNamespaces bounds those that are kept for another task.
	mostIdleNamespaces = 32
	// lingerTimeout is how long a namespace outlives its task, if need be, to deliver what the task sent.
	lingerTimeout = 10 * time.Second
)

// Node holds the networks of one supervisor's tasks.
type Node struct {
	slot      datadir.Slot
	resolvers resolvers
	// files is the share of the limit on open files that goes to flows and to lingering namespaces. The rest is kept for starting tasks.
	files func() *semaphore.Weighted
	// lingering counts the closed networks that may still have something to deliver.
	lingering sync.WaitGroup

	// making is held while a namespace is made. The kernel does most of that under one lock anyway.
	making sync.Mutex
	// hub is the namespace that has the far end of every task's link. It is made with the first of those.
	hub *hub

	mu sync.Mutex
	// all has every namespace that exists, and idle those that wait for a task.
	all     map[netip.Addr]*namespace
	idle    []*namespace
	filling bool
}

// NewNode returns the Node of the supervisor in a slot. It costs nothing until Open is called.
func NewNode(slot datadir.Slot) *Node {
	files := sync.OnceValue(func() *semaphore.Weighted { return semaphore.NewWeighted(shareOfFiles()) })
	return &Node{slot: slot, resolvers: resolvers{path: "/etc/resolv.conf"}, files: files, all: map[netip.Addr]*namespace{}}
}

func shareOfFiles() int64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for bad arguments.
	return int64(limit.Cur / FlowShare)
}

// Network is what the containers of one allocation share.
type Network struct {
	node   *Node
	ns     *namespace
	closed sync.Once
}

// Open returns a network for a task of a workflow. This process needs CAP_SYS_ADMIN, CAP_NET_ADMIN and CAP_NET_RAW in its user namespace.
func (n *Node) Open(workflow structs.WorkflowID) (*Network, error) {
	for {
		if ns := n.takeIdle(workflow); ns != nil {
			return &Network{node: n, ns: ns}, nil
		}
		if err := n.fillTo(1); err != nil {
			return nil, err
		}
	}
}

// takeIdle gives a namespace to a workflow, and has it replaced in the background. It returns nil if none is idle.
func (n *Node) takeIdle(workflow structs.WorkflowID) *namespace {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.idle) == 0 {
		return nil
	}
	ns := n.idle[0]
	n.idle = n.idle[1:]
	ns.workflow = workflow
	if len(n.idle) < spareNamespaces && !n.filling {
		n.filling = true
		go n.makeSpares()
	}
	return ns
}

func (n *Node) makeSpares() {
	for more := true; more; {
		err := n.fillTo(spareNamespaces) // Open meets an error again, and reports it.
		n.mu.Lock()
		more = err == nil && len(n.idle) < spareNamespaces
		n.filling = more
		n.mu.Unlock()
	}
}

// fillTo makes one namespace, unless that many are idle by the time it gets its turn.
func (n *Node) fillTo(count int) (err error) {
	n.making.Lock()
	defer n.making.Unlock()
	n.mu.Lock()
	enough, address := len(n.idle) >= count, randomAddress()
	for n.all[address] != nil {
		address = randomAddress()
	}
	n.mu.Unlock()
	if enough {
		return nil
	}
	if n.hub == nil {
		if n.hub, err = newHub(); err != nil {
			return err
		}
		n.serveSiblings()
	}
	ns, err := newNamespace(n.hub, address)
	if err != nil {
		return err
	}
	go n.serve(ns)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.all[address], n.idle = ns, append(n.idle, ns)
	return nil
}

// find returns the namespace that has an address, if it is a task's of that workflow. It can then no longer be reused.
func (n *Node) find(workflow structs.WorkflowID, address netip.Addr) *namespace {
	n.mu.Lock()
	defer n.mu.Unlock()
	ns := n.all[address]
	if ns == nil || ns.workflow != workflow || workflow == 0 {
		return nil
	}
	ns.reached = true
	return ns
}

// Publish notes that an address has been handed out as a daemon's. No later task gets it, even if nothing connects.
func (n *Node) Publish(workflow structs.WorkflowID, address netip.Addr) {
	if ns := n.find(workflow, address); ns != nil {
		ns.published.Store(true)
	}
}

// HasDaemon reports whether a daemon of the workflow has a network of its own here, under any of the node's supervisors.
func (n *Node) HasDaemon(ctx context.Context, workflow structs.WorkflowID) bool {
	if n.hasOwnDaemon(workflow) {
		return true
	}
	_, found := n.askSiblings(ctx, request{Workflow: workflow})
	return found
}

func (n *Node) hasOwnDaemon(workflow structs.WorkflowID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, ns := range n.all {
		if ns.workflow == workflow && ns.published.Load() {
			return true
		}
	}
	return false
}

// Dial connects from the supervisor. An address in Range must be a task's of that workflow, and any other is dialled from the host.
func (n *Node) Dial(ctx context.Context, workflow structs.WorkflowID, network, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil || !Range.Contains(to.Addr()) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return n.dialTask(ctx, workflow, network, to)
}

// dialTask gives the same refusal for another workflow's task as for a port that is closed.
func (n *Node) dialTask(ctx context.Context, workflow structs.WorkflowID, network string, to netip.AddrPort) (net.Conn, error) {
	if ns := n.find(workflow, to.Addr()); ns != nil {
		return ns.dial(ctx, net.Dialer{}, network, to)
	}
	if conn, _ := n.askSiblings(ctx, request{workflow, network, to.String()}); conn != nil {
		return conn, nil
	}
	return nil, &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(to), Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
}

// Enter moves the calling thread into the network. The thread must be locked, and must end with its goroutine.
func (w *Network) Enter() error { return enter(w.ns.file) }

// Address is unique on this node for as long as the network exists.
func (w *Network) Address() netip.Addr { return w.ns.address }

// ResolvConf is the content of the task's /etc/resolv.conf.
func (w *Network) ResolvConf() string { return w.node.resolvers.current().forTasks }

// Close must be called once all processes in the network have ended. mayReuse lets another task have the namespace, with its
// address, if nothing has used it. So it must be false if a process could have changed its settings.
func (w *Network) Close(mayReuse bool) error {
	w.closed.Do(func() {
		w.ns.published.Store(false)
		if !mayReuse || !w.ns.isUntouched() || !w.node.keep(w.ns) {
			w.node.lingering.Add(1)
			go w.node.remove(w.ns)
		}
	})
	return nil
}

// keep makes a namespace idle again, unless something has reached it or enough are idle.
func (n *Node) keep(ns *namespace) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ns.reached || len(n.idle) >= mostIdleNamespaces {
		return false
	}
	ns.workflow, n.idle = 0, append(n.idle, ns)
	return true
}

// remove closes a namespace once all that its task sent has been delivered, as the host would for a process that has ended.
func (n *Node) remove(ns *namespace) {
	if n.files().TryAcquire(FilesPerNetwork) {
		defer n.files().Release(FilesPerNetwork)
		// The kernel does not announce that a socket has gone, so this looks a dozen times at most.
		for wait, left := 5*time.Millisecond, lingerTimeout; left > 0 && ns.isSending(); wait, left = 2*wait, left-wait {
			time.Sleep(min(wait, left))
		}
	}
	n.lingering.Done()
	n.mu.Lock()
	delete(n.all, ns.address)
	n.mu.Unlock()
	ns.close()
}

// Drain waits, for lingerTimeout at most, until the kernel has all that ended tasks have sent. Exiting sooner would lose the rest.
func (n *Node) Drain() { n.lingering.Wait() }
