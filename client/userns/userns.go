// Package userns gives a supervisor that is not root a user namespace, in which it may mount and own containers' files.
//
// The namespace maps the agent's user and group to themselves, so that tasks of the host's programs keep them. If the user has
// subordinate IDs and newuidmap works, it maps those to themselves too. Containers get a namespace below that one: see Mapping.
package userns

import "github.com/moby/sys/user"

// Outside returns this process's number for a container's user or group. With no ranges the two are the same.
// IdentityMapping.ToHost will not do: it leaves an ID alone if that happens to be the one that stands for root.
func Outside(ranges []user.IDMap, id int) (_ int, isMapped bool) {
	for _, r := range ranges {
		if offset := int64(id) - r.ID; offset >= 0 && offset < r.Count {
			return int(r.ParentID + offset), true
		}
	}
	return id, len(ranges) == 0
}
