package tail

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/structs"
)

// selection is the steps that a name stands for, and all below them. With no name it is every step.
type selection struct {
	name   string
	inside map[structs.Seq]bool
	// open are the steps with that name that have not finished.
	open map[structs.Seq]bool
}

func newSelection(name string) selection {
	return selection{name: name, inside: map[structs.Seq]bool{}, open: map[structs.Seq]bool{}}
}

// admit takes note of a step, and reports whether it is selected. A parent must come before its children.
func (s selection) admit(w *structs.Workflow, step *structs.Step) bool {
	switch {
	case s.name == "":
		return true
	case s.inside[step.Parent]:
	case !s.inside[step.Seq] && !s.names(w, step):
		return false
	case step.Done():
		delete(s.open, step.Seq)
	default:
		s.open[step.Seq] = true
	}
	s.inside[step.Seq] = true
	return true
}

func (s selection) names(w *structs.Workflow, step *structs.Step) bool {
	if step.Kind == structs.KindTop {
		return false
	}
	return s.name == w.DisplayName(step) || s.name == w.StepName(step) || s.name == structs.ArgoID(w.Name, step.Path) ||
		(step.Kind == structs.KindPod && s.name == view.PodName(w, step))
}

// empty reports whether a name was given, and no step has had it.
func (s selection) empty() bool { return s.name != "" && len(s.inside) == 0 }

// done reports whether there are steps with the name, and all have finished.
func (s selection) done() bool { return len(s.inside) > 0 && len(s.open) == 0 }
