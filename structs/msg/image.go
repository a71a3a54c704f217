package msg

import "github.com/weirflow/weir/structs"

// ImagesEvent says which images an operator has put on a node, or taken off it.
type ImagesEvent struct {
	Node           structs.NodeID
	Added, Removed []structs.ImageKey
}

func (ImagesEvent) event() {}
