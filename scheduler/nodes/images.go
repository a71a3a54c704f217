package nodes

import (
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// The servers learn a node's images from the tasks that start there, so that takes no write of its own and works under
// any driver and release. They do not hear of evictions. The next task there pulls the image again, or fails and has it forgotten.

// Images changes the images that a node is known to have.
func (r Registry) Images(e msg.ImagesEvent) msg.Outcome {
	known := r.Draft.Node(e.Node)
	if known == nil {
		return msg.Outcome{}
	}
	node := *known
	for _, image := range e.Removed {
		node.RemoveImage(image)
	}
	for _, image := range e.Added {
		node.AddImage(image)
	}
	if !slices.Equal(node.Images, known.Images) {
		r.Draft.Put(&node)
	}
	return msg.Outcome{}
}

// LearnImage notes what a report on a task that had not started shows about its image.
func (r Registry) LearnImage(allocation *structs.Allocation, report *structs.AllocationReport) {
	image := structs.KeyOfImage(allocation.Task.MainImage())
	if image == 0 || report.ImageIgnored {
		return
	}
	switch end := report.End; {
	case report.StartedAt != 0:
		r.Images(msg.ImagesEvent{Node: allocation.Node, Added: []structs.ImageKey{image}})
	case end != nil && end.Error != "" && !end.NeverStarted && !allocation.Stop:
		// The image may be the cause. If it is not, the next task that starts there shows so.
		r.Images(msg.ImagesEvent{Node: allocation.Node, Removed: []structs.ImageKey{image}})
	}
}
