package state

import (
	"strings"

	"github.com/weirflow/weir/structs"
)

// HasStalePin reports whether a task waits for the node of a fresh claim that has since come free.
func (r Reader) HasStalePin(waiter *structs.Waiter) bool {
	if !strings.Contains(waiter.Queue.Name, `"folder"`) {
		return false // This spares nearly all queues the decoding.
	}
	pin := waiter.Queue.Demand().Pin
	if pin == nil || pin.Folder == "" {
		return false
	}
	header := r.Workflow(waiter.Workflow)
	if header == nil {
		return false
	}
	for _, name := range []structs.ClaimName{{Workflow: header.ID, Name: pin.Claim}, {Namespace: header.Namespace, Name: pin.Claim}} {
		if claim := r.Claim(name); claim != nil && claim.Folder == pin.Folder {
			return false
		}
	}
	return true
}
