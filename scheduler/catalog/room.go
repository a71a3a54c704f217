package catalog

import (
	"cmp"

	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Check refuses a file whose objects cannot all be stored.
func (c Catalog) Check(e msg.ApplyEvent) *msg.Error {
	var rows []structs.Row
	add := func(row structs.Row) {
		if !e.CreateOnly || !c.Draft.Has(row) {
			rows = append(rows, row)
		}
	}
	for _, given := range e.ConfigMaps {
		old := c.Draft.ConfigMap(given.Namespace, given.Name)
		next, _ := apply.ConfigMap(c.Draft.Reader, old, given)
		// Files that come faster than their entries are imported would pile up in one row, which each of them writes again.
		if !e.CreateOnly && old != nil && next.Bytes() > limits.ConfigMapBytes.Max && old.HasEntries() {
			return msg.Errorf(msg.CodeOverloaded, "the cache %s is still taking in the entries of an earlier file; try again in a moment", old.Name)
		}
		add(next)
	}
	for _, secret := range e.Secrets {
		add(secret)
	}
	for _, object := range e.Objects {
		add(object)
	}
	return cmp.Or(c.checkSemaphores(e), c.checkRoom(rows...))
}

func (c Catalog) checkRoom(rows ...structs.Row) *msg.Error {
	if err := c.Draft.CheckRoom(rows...); err != nil {
		return msg.Errorf(msg.CodeTooLarge, "%v", err)
	}
	return nil
}
