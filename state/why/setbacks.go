package why

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
)

// setbacks returns clauses on the nodes that a waiting task is kept off, to append to the text of its wait.
func (e *explainer) setbacks(s *structs.Step) (text string) {
	barred := s.Waiter.Queue.Demand().Barred
	if starts := s.Waiter.FailedStarts; starts != nil {
		text = "; it did not start " + starts.Describe()
		if s.NotBefore != 0 {
			text += "; it stays away from there until " + formatTime(s.NotBefore)
			barred = slices.DeleteFunc(barred, func(id structs.NodeID) bool { return slices.Contains(starts.Nodes(), id) })
		}
	}
	var names []string
	for _, id := range barred {
		if node := e.Node(id); node != nil {
			names = append(names, node.Name)
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		text += "; nodeAntiAffinity keeps it off " + strings.Join(names, " and ") + ", where it has failed before"
	}
	return text
}
