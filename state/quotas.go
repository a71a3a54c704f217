package state

import "github.com/weirflow/weir/structs"

// Quota returns a copy of a namespace's counts.
func (r Reader) Quota(namespace string) structs.Quota {
	if row := get[*structs.Quota](r, structs.NamespaceKey(namespace)); row != nil {
		return *row
	}
	return structs.Quota{Namespace: namespace}
}

// PutQuota stores a namespace's counts, or deletes their row if there is nothing to count.
func (d *Draft) PutQuota(f structs.Quota) {
	if f.CacheBytes == 0 && f.RequestBytes == 0 {
		d.Delete(&f)
	} else {
		d.Put(&f)
	}
}
