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

// takeArtifacts records what a task has saved, and returns the first problem with one that it had to.
// Only sizes and sums are taken from the node: where an artifact is follows from the order.
func (tx *txn) takeArtifacts(s *structs.Step, task *structs.Task, saved []structs.SavedArtifact) (problem error) {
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
			tx.enter(s, a, order.Collect)
		}
	}
	return problem
}

// enter notes a new artifact's key, and when it is to be deleted.
func (tx *txn) enter(s *structs.Step, a structs.Artifact, when structs.Collection) {
	if a.Held != nil && a.Held.Kept {
		if old := tx.Draft.KeyedArtifact(tx.header.Namespace, a.Key); old != nil {
			// Not at once, since a task may be reading it.
			held := old.Artifact.Held
			tx.Draft.Put(&structs.Disposal{Workflow: tx.header.ID, When: structs.CollectOnCompletion, Allocation: held.Allocation, Node: held.Node, Artifact: old.Artifact})
		}
		tx.Draft.Put(&structs.KeyedArtifact{Namespace: tx.header.Namespace, Artifact: a})
	}
	goesAnyway := when == structs.CollectOnDeletion && a.Held != nil && !a.Held.Kept
	switch {
	case when == structs.CollectNever || goesAnyway:
	case a.S3 != nil && a.IsTree() && !strings.Contains(a.S3.Key, "/"+s.Allocation.String()+"/"):
		addNote(s, fmt.Sprintf("artifactGC leaves the folder %s alone, since others may have objects under its key", a.Name))
	default:
		tx.Draft.Put(&structs.Disposal{Workflow: tx.header.ID, When: when, Allocation: s.Allocation, Node: s.Node, Step: s.Seq, Artifact: a})
	}
}

// collect has a finished workflow's claims and artifacts deleted as far as they are due, and reports whether that is done.
func (tx *txn) collect(top *structs.Step) bool {
	tx.dropOwnClaims()
	for {
		d := state.First(state.Owned[*structs.Disposal](tx.Draft.Reader, tx.header.ID))
		if d == nil || (d.When == structs.CollectOnDeletion && !tx.header.Deleting) {
			return true
		}
		tx.Draft.Delete(d)
		tx.dispose(d)
		if tx.yield(top, true) {
			return false
		}
	}
}

func (tx *txn) dispose(d *structs.Disposal) {
	a, node := d.Artifact, d.Node
	if a.Held == nil {
		node = tx.deleter(node)
	} else if row := tx.Draft.KeyedArtifact(tx.header.Namespace, a.Key); row != nil && *row.Artifact.Held == *a.Held {
		tx.Draft.Delete(row)
	}
	credentials, err := tx.Draft.Credentials(tx.header.Namespace, a.Place)
	cleanup := &structs.Cleanup{Node: node, Artifacts: []structs.ArtifactOrder{{Artifact: a, Credentials: credentials}}, Step: d.Step, Saver: d.Allocation}
	tx.showDeleted(cleanup, true)
	switch {
	case err != nil:
		tx.undeleted(cleanup, err.Error())
	case !tx.order(cleanup):
		tx.undeleted(cleanup, unanswered(cleanup))
	case !tx.header.Deleting:
		cleanup.Workflow = tx.header.ID
		tx.header.Collecting++
	}
}

// showDeleted marks a clean-up's artifact in the step that saved it, and returns that step, unless it has been retried since.
// An artifact counts as deleted from the order on, so that no task is sent to load it.
func (tx *txn) showDeleted(cleanup *structs.Cleanup, deleted bool) *structs.Step {
	if s := tx.read(cleanup.Step); s == nil || s.Allocation != cleanup.Saver {
		return nil
	}
	s := tx.edit(cleanup.Step)
	s.OutputArtifacts = slices.Clone(s.OutputArtifacts)
	structs.FindArtifact(s.OutputArtifacts, cleanup.Artifacts[0].Name).Deleted = deleted
	return s
}

// undeleted records why a clean-up has left its artifact behind, if it has.
func (tx *txn) undeleted(cleanup *structs.Cleanup, cause string) {
	if cause == "" {
		return
	}
	name := cleanup.Artifacts[0].Name
	if s := tx.showDeleted(cleanup, false); s != nil {
		addNote(s, fmt.Sprintf("artifactGC could not delete %s: %s", name, cause))
		name += " of " + tx.header.DisplayName(s)
	}
	tx.header.Uncollected++
	tx.header.CollectError = cmp.Or(tx.header.CollectError, planning.Clip(fmt.Sprintf("could not delete the artifact %s: %s", name, cause)))
}

// unanswered is the failure of a clean-up whose node has been purged, if it is one: what that node held went with it.
func unanswered(cleanup *structs.Cleanup) string {
	if len(cleanup.Artifacts) == 0 || cleanup.Artifacts[0].Held != nil {
		return ""
	}
	return "the node that was to delete it was purged"
}

// deleter is the node that saved an object, or if that is away, one that is not.
func (tx *txn) deleter(saver structs.NodeID) structs.NodeID {
	if id, connected := tx.Draft.ConnectedNode(saver); connected || tx.Draft.Node(saver) != nil {
		return id
	}
	// The saver has been purged, and any other node may come back.
	for node := range state.All[*structs.Node](tx.Draft.Reader) {
		return node.ID
	}
	return saver
}
