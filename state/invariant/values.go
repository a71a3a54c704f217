package invariant

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkValues checks that each of a workflow's values can be made whole.
func (c *checker) checkValues(header *structs.Workflow) {
	if header.Deleting || header.Chunks > 0 {
		return // Only some of its rows are there.
	}
	for value := range state.Owned[*structs.LargeValue](c.Reader, header.ID) {
		c.checkSplices(header.ID, value.Splices)
	}
}

func (c *checker) checkSplices(id structs.WorkflowID, splices []structs.Splice) {
	for _, splice := range splices {
		if value := c.LargeValue(id, splice.Hash); value == nil || len(value.Splices) > 0 {
			c.breach("a text of workflow %d lacks the value %x, which is not stored whole", id, splice.Hash)
		}
	}
}
