package placement

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// line is a queue for nodes. Its tasks all ask for the same, so its head speaks for them.
type line struct {
	head   *structs.Waiter
	demand *structs.Demand
	// cpu and memory repeat the demand's, to turn most nodes down without a look in a map.
	cpu, memory int64
	// pool is the nodes that suit it, once that is known.
	pool *pool
}

// Queues caches the queues for nodes in the order of their heads. Every task may ask for something different,
// and reading thousands of queues in each pass would cost far more than the rest of it.
type Queues struct {
	// Index is the state that it was last right for.
	Index   structs.Index
	order   []*line
	byQueue map[structs.Queue]*line
	// touched are the queues whose heads must be read again. That also makes it safe against a rollback.
	touched map[structs.Queue]bool
	pools   pools
}

func LoadQueues(r state.Reader) *Queues {
	ls := &Queues{byQueue: map[structs.Queue]*line{}, touched: map[structs.Queue]bool{}}
	for head := range r.NodeQueueHeads() {
		ls.Touch(head.Queue)
	}
	return ls
}

func (ls *Queues) Touch(queue structs.Queue) {
	if queue.Kind.ForNode() {
		ls.touched[queue] = true
	}
}

// refresh reads the heads of the touched queues, and returns how many those were.
func (ls *Queues) refresh(r state.Reader) int {
	n := len(ls.touched)
	// All old heads go first: a task that has changed queues keeps its place, so its new line would sort as its old one.
	for queue := range ls.touched {
		if l := ls.byQueue[queue]; l != nil {
			at := ls.position(l.head)
			ls.order = slices.Delete(ls.order, at, at+1)
		}
	}
	for queue := range ls.touched {
		l, head := ls.byQueue[queue], state.First(r.Waiters(queue))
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

func (ls *Queues) position(head *structs.Waiter) int {
	at, _ := slices.BinarySearchFunc(ls.order, head, func(l *line, head *structs.Waiter) int { return l.head.Compare(head) })
	return at
}
