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
		for _, splice := range value.Splices {
			c.checkSplice(header.ID, splice.Hash)
		}
	}
}

// checkTaskTexts checks that each task can be made whole, and that no Secret's text outlasts the tasks that have it.
func (c *checker) checkTaskTexts() {
	uses, texts := map[structs.SecretUse]bool{}, map[string]bool{}
	for a := range state.All[*structs.Allocation](c.Reader) {
		for hash := range a.SplicedHashes {
			if use := (structs.SecretUse{Hash: hash, Allocation: a.ID}); c.Has(&use) && c.Has(&structs.SecretText{Hash: hash}) {
				uses[use], texts[hash] = true, true
			} else {
				c.checkSplice(a.Workflow, hash)
			}
		}
	}
	checkCount[*structs.SecretUse](c, len(uses))
	checkCount[*structs.SecretText](c, len(texts))
}

func (c *checker) checkSplice(id structs.WorkflowID, hash string) {
	if value := c.LargeValue(id, hash); value == nil || len(value.Splices) > 0 {
		c.breach("a text of workflow %d lacks the value %x, which is not stored whole", id, hash)
	}
}
