package state

import "github.com/weirflow/weir/structs"

// Footprint returns a copy of a namespace's counts.
func (r Reader) Footprint(namespace string) structs.Footprint {
	if row := get[*structs.Footprint](r, structs.NamespaceKey(namespace)); row != nil {
		return *row
	}
	return structs.Footprint{Namespace: namespace}
}

// PutFootprint stores a namespace's counts, or deletes their row if there is nothing to count.
func (d *Draft) PutFootprint(f structs.Footprint) {
	if f.CacheBytes == 0 && f.RequestBytes == 0 {
		d.Delete(&f)
	} else {
		d.Put(&f)
	}
}
