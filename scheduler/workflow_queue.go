package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// passAdmission reports whether the workflow counts against the parallelism of the cluster and of its namespace,
// and otherwise queues it. A workflow takes no lock before that, so admission is never part of a deadlock.
func (r *run) passAdmission(top *structs.Step) bool {
	switch h := r.header; {
	case h.Admitted:
	case r.Cluster.Admitting || r.Draft.Full(structs.AllNamespaces) || r.Draft.Full(h.Namespace):
		r.enqueue(top, structs.Waiter{Queue: structs.AdmissionQueue(h.Namespace), Priority: h.Priority})
		h.Message = "Waiting to start: the parallelism of the cluster or of the namespace is used up"
	default:
		r.occupy(1)
	}
	return r.header.Admitted
}

// occupy takes the workflow's places with 1, and gives them back with -1.
func (r *run) occupy(n int) {
	r.header.Admitted = n > 0
	for _, namespace := range [...]string{r.header.Namespace, structs.AllNamespaces} {
		if row := (&structs.Occupancy{Namespace: namespace, Workflows: r.Draft.Occupancy(namespace) + n}); row.Workflows > 0 {
			r.Draft.Put(row)
		} else {
			r.Draft.Delete(row)
		}
	}
}

// vacate makes room for another workflow, if this one was admitted.
func (r *run) vacate() {
	if r.header.Admitted {
		r.occupy(-1)
		r.ReviewAdmissions()
	}
}

// ReviewAdmissions has the pass look for waiting workflows that have room. Until it has, no newcomer overtakes them.
func (p *pass) ReviewAdmissions() {
	p.Cluster.Admitting = p.Cluster.Admitting || state.First(p.Draft.AdmissionHeads()) != nil
}

// admitWorkflows starts waiting workflows, by priority and then by age.
func (p *pass) admitWorkflows() {
	for admitted := false; p.Cluster.Admitting; admitted = true {
		waiter := p.Draft.NextAdmission()
		switch {
		case waiter == nil:
			p.Cluster.Admitting = false
		case admitted && p.Spent():
			return
		case !p.change(waiter.Workflow, (*run).takeTurn):
			p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
		}
	}
}

func (r *run) takeTurn() {
	top := r.step(structs.TopSeq)
	r.dequeue(top)
	r.occupy(1)
	r.header.Message = ""
	r.visit(top)
}
