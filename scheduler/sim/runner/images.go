package runner

import (
	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// changeImages may have an operator pull the tasks' image on a node, or prune it.
func (s *simulation) changeImages(n *node) {
	if !n.Abilities.Has(structs.Images) || !s.Chance(2) {
		return
	}
	e := msg.ImagesEvent{Node: n.ID, Added: []structs.ImageKey{structs.KeyOfImage(generate.Image)}}
	if s.Chance(50) {
		e.Added, e.Removed = nil, e.Added
	}
	s.sendUnreliably(msg.Write{Event: e})
	s.coverage["image pulled or pruned"]++
}
