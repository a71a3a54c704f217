package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// passAdmission reports whether the workflow counts against the parallelism of the cluster and of its namespace,
// and otherwise queues it. A workflow takes no lock before that, so admission is never part of a deadlock.
func (tx *txn) passAdmission(top *structs.Step) bool {
	switch h := tx.header; {
	case h.Admitted:
	case tx.Cluster.Admitting || tx.Draft.Full(structs.AllNamespaces) || tx.Draft.Full(h.Namespace):
		tx.enqueue(top, structs.Waiter{Queue: structs.AdmissionQueue(h.Namespace), Priority: h.Priority})
		h.Message = "Waiting to start: the parallelism of the cluster or of the namespace is used up"
	default:
		tx.occupy(1)
	}
	return tx.header.Admitted
}

// occupy takes the workflow's places with 1, and gives them back with -1.
func (tx *txn) occupy(n int) {
	tx.header.Admitted = n > 0
	for _, namespace := range [...]string{tx.header.Namespace, structs.AllNamespaces} {
		if row := (&structs.Occupancy{Namespace: namespace, Workflows: tx.Draft.Occupancy(namespace) + n}); row.Workflows > 0 {
			tx.Draft.Put(row)
		} else {
			tx.Draft.Delete(row)
		}
	}
}

// vacate makes room for another workflow, if this one was admitted.
func (tx *txn) vacate() {
	if tx.header.Admitted {
		tx.occupy(-1)
		tx.ReviewAdmissions()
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
		case !p.transact(waiter.Workflow, (*txn).takeTurn):
			p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
		}
	}
}

func (tx *txn) takeTurn() {
	top := tx.edit(structs.TopSeq)
	tx.dequeue(top)
	tx.occupy(1)
	tx.header.Message = ""
	tx.visit(top)
}
