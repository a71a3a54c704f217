package catalog

import (
	"cmp"

	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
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
		next, _ := apply.ConfigMap(c.Draft.Reader, c.Draft.ConfigMap(given.Namespace, given.Name), given)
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
