package why

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// forAdmission says which parallelism keeps the workflow from starting. It names no other workflow, since the reader may have no right to see it.
func (e *explainer) forAdmission(waiter *structs.Waiter) string {
	var causes []string
	for _, scope := range [...][2]string{{structs.AllNamespaces, "the cluster"}, {e.header.Namespace, "namespace " + e.header.Namespace}} {
		if e.Full(scope[0]) {
			causes = append(causes, fmt.Sprintf("%s has a parallelism of %d, with %s under way",
				scope[1], e.Parallelism(scope[0]), plural(e.Occupancy(scope[0]), "workflow")))
		}
	}
	if len(causes) == 0 {
		return "is about to start"
	}
	ahead := 0
	for w := range e.Waiters(waiter.Queue) {
		if !w.Before(waiter) {
			break
		}
		ahead++
	}
	return fmt.Sprintf("waits to start, at place %d in its namespace's queue: %s", ahead+1, strings.Join(causes, "; and "))
}

// addAdmission makes a workflow wait for any one of the workflows that fill its namespace, or else the cluster.
func (g *graph) addAdmission(n *needs, header *structs.Workflow) {
	for _, namespace := range [...]string{header.Namespace, structs.AllNamespaces} {
		if !g.Full(namespace) {
			continue
		}
		var occupants []vertex
		for other := range state.All[*structs.Workflow](g.Reader) {
			if other.Admitted && (namespace == structs.AllNamespaces || namespace == other.Namespace) {
				occupants = append(occupants, vertex{workflow: other.ID, step: structs.TopSeq})
			}
		}
		// The end of a workflow in a full namespace makes room in the cluster too.
		n.lists = [][]vertex{occupants}
		return
	}
	n.busy = true
}
