package render

import (
	"cmp"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
)

func (s Style) Claims(list []api.ClaimLocation, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "AGE", "WORKFLOW", "NODE", "STATUS")}
	for _, c := range list {
		status := cmp.Or(c.NodeStatus, "not mounted yet")
		if c.Draining {
			status += " (draining)"
		}
		rows = append(rows, cells(c.Namespace, c.Name, wholeSeconds(now.Sub(c.CreatedAt)), cmp.Or(c.Workflow, "-"), cmp.Or(c.Node, "-"), status))
	}
	return s.columns(namespaced(rows, withNamespace))
}

func (s Style) KeyedArtifacts(list []api.KeyedArtifact, withNamespace bool) []string {
	rows := [][]Text{heading("NAMESPACE", "KEY", "SIZE", "NODE")}
	for _, a := range list {
		rows = append(rows, cells(a.Namespace, a.Key, structs.FormatAmount(structs.ResourceMemory, a.Bytes), cmp.Or(a.Node, api.NodePurged)))
	}
	return s.columns(namespaced(rows, withNamespace))
}

// Move says what becomes of a drained node's logs, artifacts and claims, in words that can follow those. move may be nil.
func Move(move *api.Move) string {
	if move == nil {
		return "stay on it"
	}
	var text string
	switch move.Status {
	case api.MoveImpossible, api.MoveFailed:
		return "stay on it, since " + move.Problem
	case api.MoveFreeing:
		text = "are on " + move.To + ", and it is removing its copies"
	case api.MoveDone:
		text = "are on " + move.To
	case api.MoveCopying:
		text = "are being copied to " + move.To
		if move.Bytes > 0 {
			text += " (" + structs.FormatAmount(structs.ResourceMemory, move.Bytes) + " so far)"
		}
	default:
		text = "have yet to move"
	}
	if move.Problem != "" {
		text += ", but " + move.Problem
	}
	if move.ShortfallBytes > 0 {
		text += "; older files on " + cmp.Or(move.To, "the receiver") + " will give way, since its disk budget lacks room for " +
			structs.FormatAmount(structs.ResourceMemory, move.ShortfallBytes)
	}
	return text
}

// drainStatus is a drained node's state in a word or two.
func drainStatus(n api.Node) string {
	switch {
	case n.Tasks > 0:
		return "draining"
	case n.Move == nil || n.Move.Status == api.MoveDone || n.Move.Status == api.MoveFreeing:
		return "drained"
	case n.Move.Status == api.MoveImpossible:
		return "drained, files stay"
	case n.Move.Status == api.MoveFailed:
		return "move failed"
	default:
		return "moving files"
	}
}
