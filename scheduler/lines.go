package scheduler

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// line is a queue for nodes. Its tasks all ask for the same, so its head speaks for them.
type line struct {
	head   *structs.Waiter
	demand *structs.Demand
	// cpu and memory repeat the demand's, to turn most nodes down without a look in a map.
	cpu, memory int64
	// suited are the positions of the nodes that suit it, as of the lines' epoch.
	suited []int
	epoch  int
}

// lines caches the queues for nodes in the order of their heads. Every task may ask for something different,
// and reading thousands of queues in each pass would cost far more than the rest of it.
type lines struct {
	// index is the state that it was last right for.
	index   structs.Index
	order   []*line
	byQueue map[structs.Queue]*line
	// touched are the queues whose heads must be read again. That also makes it safe against a rollback.
	touched map[structs.Queue]bool
	// nodes are the registrations that suited refers to. epoch counts their changes.
	nodes []registration
	epoch int
}

type registration struct {
	node  structs.NodeID
	index structs.Index
}

func loadLines(r state.Reader) *lines {
	ls := &lines{byQueue: map[structs.Queue]*line{}, touched: map[structs.Queue]bool{}, epoch: 1}
	for head := range r.NodeQueueHeads() {
		ls.touch(head.Queue)
	}
	return ls
}

func (ls *lines) touch(queue structs.Queue) {
	if queue.Kind.ForNode() {
		ls.touched[queue] = true
	}
}

// refresh reads the heads of the touched queues, and returns how many those were.
func (ls *lines) refresh(r state.Reader) int {
	n := len(ls.touched)
	for queue := range ls.touched {
		l, head := ls.byQueue[queue], state.First(r.Waiters(queue))
		if l != nil {
			at := ls.position(l.head)
			ls.order = slices.Delete(ls.order, at, at+1)
		}
		if head == nil {
			delete(ls.byQueue, queue)
			continue
		}
		if l == nil {
			demand := queue.Demand()
			l = &line{demand: demand, cpu: demand.Resources[structs.ResourceCPU], memory: demand.Resources[structs.ResourceMemory]}
			ls.byQueue[queue] = l
		}
		l.head, ls.order = head, slices.Insert(ls.order, ls.position(head), l)
	}
	if n > 0 {
		ls.touched = map[structs.Queue]bool{} // a cleared map would stay as slow to range over as it once was large
	}
	return n
}

func (ls *lines) position(head *structs.Waiter) int {
	at, _ := slices.BinarySearchFunc(ls.order, head, func(l *line, head *structs.Waiter) int { return l.head.Compare(head) })
	return at
}

// meet tells the lines which nodes there are. What a node offers changes only when it registers.
func (ls *lines) meet(hosts []host) {
	if slices.EqualFunc(ls.nodes, hosts, func(r registration, h host) bool { return r == registration{h.ID, h.Registered} }) {
		return
	}
	ls.nodes, ls.epoch = ls.nodes[:0], ls.epoch+1
	for _, h := range hosts {
		ls.nodes = append(ls.nodes, registration{h.ID, h.Registered})
	}
}

// suited returns the positions of the hosts that suit a line, whatever their statuses.
func (ls *lines) suited(l *line, hosts []host) []int {
	if l.epoch != ls.epoch {
		l.suited, l.epoch = l.suited[:0], ls.epoch
		for i := range hosts {
			if fit.Suits(l.demand, hosts[i].Node) {
				l.suited = append(l.suited, i)
			}
		}
	}
	return l.suited
}
