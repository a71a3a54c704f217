package placement

import "github.com/weirflow/weir/structs"

const (
	// tieBreak is less than any task adds to a host's load.
	tieBreak = 1e-9
	// busyLoad is the load from which a host's images only break ties.
	busyLoad = 0.5
)

// costFor ranks the host for a task with an image, which may be zero. A host that has the image beats all that lack it
// for as long as it has an idle core. So a few tasks pull nothing, and a large fan-out still spreads over all hosts.
func (h *host) costFor(image structs.ImageKey) float64 {
	switch {
	case image == 0 || !h.HasImage(image):
		return h.load
	case h.load < busyLoad && int64(h.Tasks)*1000 < max(h.Capacity[structs.ResourceCPU], 1):
		return h.load - 1
	default:
		return h.load - tieBreak
	}
}
