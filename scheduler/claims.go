package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A volume claim is bound to the node of the first task that mounts it. Later tasks that mount it are pinned to that node,
// or to the one that a drain has moved it to. Once a task has started with it, no node may make its folder anew.

// claimsOf returns the claims that a task mounts, and its pin if any of them is bound.
func (tx *txn) claimsOf(s *structs.Step) (claims []*structs.Claim, pin *structs.Pin, err error) {
	if claims, err = tx.eval().Claims(s); err != nil {
		return nil, nil, err
	}
	for _, claim := range claims {
		bound := tx.Draft.Claim(claim.ClaimName)
		if bound == nil || bound.UID != claim.UID {
			if err := tx.lostDataError(claim, "has been removed"); err != nil {
				return nil, nil, err
			}
			continue
		}
		switch node, name := tx.Draft.ClaimHolder(bound); {
		case tx.isLost(bound):
			cause := fmt.Sprintf("was on the node %s, which was purged", name)
			return nil, nil, cmp.Or(tx.lostDataError(claim, cause), fmt.Errorf("the volume claim %s %s", bound.Name, cause))
		case pin == nil:
			pin = tx.pinTo(bound)
		case pin.Node != node:
			return nil, nil, fmt.Errorf("no node has both of its volume claims: %s is on %s, and %s is on %s", pin.Claim, pin.NodeName, bound.Name, name)
		}
	}
	return claims, pin, nil
}

// pinTo returns the pin to the node that holds a bound claim.
func (p *pass) pinTo(claim *structs.Claim) *structs.Pin {
	pin := &structs.Pin{Claim: claim.Name}
	pin.Node, pin.NodeName = p.Draft.ClaimHolder(claim)
	if claim.Fresh {
		pin.Folder = claim.Folder
	}
	return pin
}

// isLost reports whether the node that holds a claim has been purged.
func (p *pass) isLost(claim *structs.Claim) bool {
	id, _ := p.Draft.ClaimHolder(claim)
	node := p.Draft.Node(id)
	return node == nil || node.Purging
}

// Unpin empties the queues that are pinned to a node which is being purged or has handed over its claims,
// and reports whether the plan had room for that.
func (p *pass) Unpin(node structs.NodeID) bool {
	for _, head := range slices.Collect(p.Draft.NodeQueueHeads()) {
		if pin := head.Queue.Demand().Pin; pin == nil || pin.Node != node {
			continue
		}
		for w := state.First(p.Draft.Waiters(head.Queue)); w != nil; w = state.First(p.Draft.Waiters(head.Queue)) {
			p.serveWaiter(w, (*txn).repin)
			if p.Spent() {
				return false
			}
		}
	}
	return true
}

// repin looks at a waiting task's claims and daemons again. The task fails if what it needs is gone for good.
func (tx *txn) repin(s *structs.Step) {
	place := s.Waiter
	tx.dequeue(s)
	if tx.haltOf(s) == nil {
		if err := tx.queueForNode(s, place.Queue.Demand(), place); err != nil {
			tx.failUnplaced(s, err)
		}
	}
	tx.visit(s)
}

// bindClaims binds those of a step's claims to its node that no node has yet, and returns them.
func (tx *txn) bindClaims(s *structs.Step, claims []*structs.Claim) (newlyBound []structs.Row) {
	for i, claim := range claims {
		if bound := tx.Draft.Claim(claim.ClaimName); bound == nil || bound.UID != claim.UID {
			tx.DropClaim(claim.ClaimName)
			claim.Node, claim.NodeName, claim.Folder = s.Node, s.NodeName, structs.ClaimFolder(s.Allocation, i)
			claim.Fresh = true
			tx.Draft.Put(claim)
			newlyBound = append(newlyBound, claim)
		}
	}
	return newlyBound
}

// markClaimsUsed records that a task has started, and so that the folders of its claims exist.
func (tx *txn) markClaimsUsed(s *structs.Step, task *structs.Task) {
	mayMake := func(v structs.Volume) bool { return v.Claim != "" && v.IfMissing == "" }
	if !slices.ContainsFunc(task.Volumes, mayMake) || tx.ignoresSpec() {
		return
	}
	claims, _ := tx.eval().Claims(s) // A claim cannot be deleted while a task mounts it.
	for _, claim := range claims {
		tx.setFresh(tx.Draft.Claim(claim.ClaimName), false)
	}
}

// refreshOwnClaims lets the nodes make the workflow's own claims anew where they are missing, since all its steps are to run again.
func (tx *txn) refreshOwnClaims() {
	for _, claim := range slices.Collect(state.Owned[*structs.Claim](tx.Draft.Reader, tx.header.ID)) {
		tx.setFresh(claim, true)
	}
}

func (tx *txn) setFresh(claim *structs.Claim, fresh bool) {
	if claim != nil && claim.Fresh != fresh {
		changed := *claim
		changed.Fresh = fresh
		tx.Draft.Put(&changed)
	}
}

// DropClaim forgets where a claim is, if it is bound, and has that node remove its folder.
func (p *pass) DropClaim(name structs.ClaimName) {
	if claim := p.Draft.Claim(name); claim != nil {
		p.Draft.Delete(claim)
		p.Cluster.Unpinning = p.Cluster.Unpinning || claim.Fresh || claim.Workflow == 0
		holder, _ := p.Draft.ClaimHolder(claim)
		p.SendCleanup(&structs.Cleanup{Node: holder, Claims: []string{claim.Folder}})
	}
}

// dropOwnClaims drops those claims from the workflow's volumeClaimTemplates for which drop is true.
func (tx *txn) dropOwnClaims(drop func(*structs.Claim) bool) {
	for _, claim := range slices.Collect(state.Owned[*structs.Claim](tx.Draft.Reader, tx.header.ID)) {
		if drop(claim) {
			tx.DropClaim(claim.ClaimName)
		}
	}
}

// lostDataError returns an error if a claim that is gone held the work of tasks that still count as done.
func (tx *txn) lostDataError(claim *structs.Claim, cause string) error {
	uses := tx.read(structs.TopSeq).ClaimUses
	i := indexOfUse(uses, claim.Name)
	if claim.Workflow == 0 || i < 0 {
		return nil
	}
	who := "earlier steps"
	if s := tx.read(uses[i].Step); s != nil {
		who = "the step " + tx.header.DisplayName(s)
		if uses[i].Tasks > 1 {
			who += " and others"
		}
	}
	return fmt.Errorf("the volume claim %s %s, and what %s left there is gone. %s", claim.Name, cause, who, tx.eval().RestartAdvice())
}

func indexOfUse(uses []structs.ClaimUse, name string) int {
	return slices.IndexFunc(uses, func(use structs.ClaimUse) bool { return use.Name == name })
}

// recordClaimUses notes which of the workflow's own claims a successful task had mounted, for lostDataError.
func (tx *txn) recordClaimUses(s *structs.Step) {
	if tx.ignoresSpec() {
		return
	}
	claims, _ := tx.eval().Claims(s) // Only a PersistentVolumeClaim can have gone since the task was placed.
	for _, claim := range claims {
		if claim.Workflow != 0 && !slices.Contains(s.UsedClaims, claim.Name) {
			s.UsedClaims = append(slices.Clip(s.UsedClaims), claim.Name)
		}
	}
	tx.countClaimUses(s, 1)
}

// countClaimUses adds a step to the uses of its claims, or with -1 takes it away.
func (tx *txn) countClaimUses(s *structs.Step, n int) {
	for _, name := range s.UsedClaims {
		top := tx.top()
		uses := slices.Clone(top.ClaimUses)
		i := indexOfUse(uses, name)
		if i < 0 {
			i, uses = len(uses), append(uses, structs.ClaimUse{Name: name})
		}
		use := &uses[i]
		use.Tasks += n
		if n > 0 {
			use.Step = cmp.Or(use.Step, s.Seq)
		} else if use.Step == s.Seq {
			use.Step = 0
		}
		top.ClaimUses = slices.DeleteFunc(uses, func(use structs.ClaimUse) bool { return use.Tasks == 0 })
	}
}
