package placement

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// queue holds the waiting tasks that have the same demand, so only its head needs to be looked at.
type queue struct {
	head   *structs.Waiter
	demand *structs.Demand
	// cpu and memory are copied from the demand, to save a map lookup for each node.
	cpu, memory int64
	// pool is the nodes that suit the demand, or nil until a walk has asked.
	pool *pool
}

// Queues caches the queues for nodes between passes, in the order of their heads. Every task may have a demand
// of its own, and reading thousands of queues in each pass would cost far more than the rest of the pass.
type Queues struct {
	order  []*queue
	byName map[structs.Queue]*queue
	// touched are the queues whose heads must be read again. Since they are read from the draft, a rollback does no harm.
	touched map[structs.Queue]bool
	pools   pools
}

// LoadQueues returns the cache for a state.
func LoadQueues(r state.Reader) *Queues {
	qs := &Queues{byName: map[structs.Queue]*queue{}, touched: map[structs.Queue]bool{}}
	for head := range r.NodeQueueHeads() {
		qs.Touch(head.Queue)
	}
	return qs
}

// Touch must be called whenever a waiter joins or leaves a queue. It ignores queues that are not for nodes.
func (qs *Queues) Touch(name structs.Queue) {
	if name.Kind.ForNode() {
		qs.touched[name] = true
	}
}

// refresh reads the heads of the touched queues, and returns how many queues those were.
func (qs *Queues) refresh(r state.Reader) int {
	n := len(qs.touched)
	// Remove all old heads first. A task that changes queues keeps its rank, so its new queue would tie with its old one.
	for name := range qs.touched {
		if q := qs.byName[name]; q != nil {
			at := qs.position(q.head)
			qs.order = slices.Delete(qs.order, at, at+1)
		}
	}
	for name := range qs.touched {
		q, head := qs.byName[name], state.First(r.Waiters(name))
		if head == nil {
			delete(qs.byName, name)
			continue
		}
		if q == nil {
			demand := name.Demand()
			q = &queue{demand: demand, cpu: demand.Resources[structs.ResourceCPU], memory: demand.Resources[structs.ResourceMemory]}
			qs.byName[name] = q
		}
		q.head = head
		qs.order = slices.Insert(qs.order, qs.position(head), q)
	}
	if n > 0 {
		qs.touched = map[structs.Queue]bool{} // A map that was once large stays slow to range over after clear.
	}
	return n
}

func (qs *Queues) position(head *structs.Waiter) int {
	at, _ := slices.BinarySearchFunc(qs.order, head, func(q *queue, head *structs.Waiter) int { return q.head.Compare(head) })
	return at
}
