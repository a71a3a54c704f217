package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// This file records the artifacts that tasks save, and deletes them again for artifactGC. An artifact that is to be deleted
// has a Disposal row until that falls due, and then becomes a clean-up for a node; see cleanup.go.

// recordArtifacts records what a task has saved, and returns the first problem with an artifact that it had to save.
// Only sizes and checksums are taken from the node. Where an artifact lies follows from what the node was told.
func (tx *txn) recordArtifacts(s *structs.Step, task *structs.Task, saved []structs.SavedArtifact) (problem error) {
	orders := task.Artifacts
	if task.Log != nil {
		orders = append(slices.Clip(orders), *task.Log)
	}
	for n, order := range orders {
		got := structs.SavedArtifact{Missing: true}
		if i := slices.IndexFunc(saved, func(a structs.SavedArtifact) bool { return a.Name == order.Name }); i >= 0 {
			got = saved[i]
		}
		switch isLog := n == len(task.Artifacts); {
		case got.Missing && (order.Optional || isLog):
			continue
		case got.Missing:
			problem = cmp.Or(problem, fmt.Errorf("output artifact %s: the task left nothing at %s", order.Name, order.Path))
		case got.Problem != "" && isLog:
			addNote(s, "its log was not archived: "+got.Problem)
		case got.Problem != "":
			problem = cmp.Or(problem, fmt.Errorf("output artifact %s: %s", order.Name, got.Problem))
		default:
			a := order.Artifact
			a.Folder, a.Bytes, a.SHA256, a.Optional = got.Folder, got.Bytes, got.SHA256, false
			a.Origin, a.OriginName = s.Seq, a.Name
			s.OutputArtifacts = append(slices.Clip(s.OutputArtifacts), a)
			tx.trackArtifact(s, a, order.Collect)
		}
	}
	return problem
}

// trackArtifact stores a new artifact under its key, if a node keeps it for other workflows, and notes when to delete it.
func (tx *txn) trackArtifact(s *structs.Step, a structs.Artifact, when structs.Collection) {
	if a.Held != nil && a.Held.Kept {
		if old := tx.Draft.KeyedArtifact(tx.header.Namespace, a.Key); old != nil {
			// The artifact that had the key goes only when this workflow ends, since a task may be reading it.
			held := old.Artifact.Held
			tx.Draft.Put(&structs.Disposal{Workflow: tx.header.ID, When: structs.CollectOnCompletion, Allocation: held.Allocation, Node: held.Node, Artifact: old.Artifact})
		}
		tx.Draft.Put(&structs.KeyedArtifact{Namespace: tx.header.Namespace, Artifact: a})
	}
	switch goesWithAllocation := when == structs.CollectOnDeletion && a.Held != nil && !a.Held.Kept; {
	case when == structs.CollectNever || goesWithAllocation:
		return
	case a.Address().Repository && a.IsTree() && !strings.Contains(a.Address().Key, "/"+s.Allocation.String()+"/"):
		addNote(s, fmt.Sprintf("artifactGC leaves the folder %s alone, since others may have objects under its key", a.Name))
	default:
		tx.Draft.Put(&structs.Disposal{Workflow: tx.header.ID, When: when, Allocation: s.Allocation, Node: s.Node, Step: s.Seq, Artifact: a})
	}
}

// collectArtifacts has nodes delete a finished workflow's artifacts that are due, and reports whether that is done.
func (tx *txn) collectArtifacts(top *structs.Step) bool {
	// Each search starts at the last disposal, since the disk would step over the remains of all before it.
	for last := ""; ; {
		// The disposals are sorted by when they fall due.
		d, _ := tx.Draft.After(structs.TableDisposals, tx.header.ID.Key(), last).(*structs.Disposal)
		if d == nil || (d.When == structs.CollectOnDeletion && !tx.header.Deleting) {
			return true
		}
		last = d.Key()
		tx.Draft.Delete(d)
		tx.deleteArtifact(d)
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return false
		}
	}
}

// deleteArtifact turns a disposal into a clean-up, or records why no node can be sent one.
func (tx *txn) deleteArtifact(d *structs.Disposal) {
	a, node := d.Artifact, tx.Draft.Holder(d.Node, d.Allocation)
	if a.Held == nil {
		node = tx.chooseDeleter(node)
	} else if row := tx.Draft.KeyedArtifact(tx.header.Namespace, a.Key); row != nil && *row.Artifact.Held == *a.Held {
		tx.Draft.Delete(row)
	}
	credentials, err := tx.Draft.Credentials(tx.header.Namespace, a.Location)
	cleanup := &structs.Cleanup{Node: node, Artifacts: []structs.ArtifactOrder{{Artifact: a, Credentials: credentials}}, Step: d.Step, Saver: d.Allocation}
	// The artifact counts as deleted from now on, so that no task is sent to load it.
	tx.setDeleted(cleanup, true)
	if err != nil {
		tx.recordUndeleted(cleanup, err.Error())
	} else if sent := tx.SendCleanup(cleanup); !sent {
		tx.recordUndeleted(cleanup, purgedCause(cleanup))
	} else if !tx.header.Deleting {
		cleanup.Workflow = tx.header.ID
		tx.header.Collecting++
	}
}

// chooseDeleter picks the node that is to delete an object from a repository. It prefers connected nodes, and the saver.
func (tx *txn) chooseDeleter(saver structs.NodeID) structs.NodeID {
	if id, connected := tx.Draft.ConnectedNode(saver); connected || tx.Draft.Node(saver) != nil {
		return id
	}
	// The saver has been purged, but any other node may come back.
	for node := range state.All[*structs.Node](tx.Draft.Reader) {
		return node.ID
	}
	return saver
}

// setDeleted marks a clean-up's artifact in the step that saved it, and returns that step, or nil if it has been retried since.
func (tx *txn) setDeleted(cleanup *structs.Cleanup, deleted bool) *structs.Step {
	if s := tx.read(cleanup.Step); s == nil || s.Allocation != cleanup.Saver {
		return nil
	}
	s := tx.edit(cleanup.Step)
	s.OutputArtifacts = slices.Clone(s.OutputArtifacts)
	structs.FindArtifact(s.OutputArtifacts, cleanup.Artifacts[0].Name).Deleted = deleted
	return s
}

// recordUndeleted tells users why a clean-up has left its artifact behind. An empty cause means that it has not.
func (tx *txn) recordUndeleted(cleanup *structs.Cleanup, cause string) {
	if cause == "" {
		return
	}
	name := cleanup.Artifacts[0].Name
	if s := tx.setDeleted(cleanup, false); s != nil {
		addNote(s, fmt.Sprintf("artifactGC could not delete %s: %s", name, cause))
		name += " of " + tx.header.DisplayName(s)
	}
	tx.header.Uncollected++
	tx.header.CollectError = cmp.Or(tx.header.CollectError, planning.Clip(fmt.Sprintf("could not delete the artifact %s: %s", name, cause)))
}

// purgedCause is why a clean-up fails if its node is purged. It is empty for files on that node, which went with it.
func purgedCause(cleanup *structs.Cleanup) string {
	if cleanup.RemovesFiles() {
		return ""
	}
	return "the node that was to delete it was purged"
}
