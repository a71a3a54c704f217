package move

import (
	"github.com/moby/sys/user"
)

// The stream has owners as containers see them, since two nodes may number them differently.

// anyID is the owner of the files of a node that has a single ID. Every container there sees them as its own, whatever its user.
const anyID = -1

// idMap leads from containers' user or group IDs to this process's. It is nil if they are the same.
type idMap []user.IDMap

func (m idMap) isSingle() bool { return len(m) == 1 && m[0].Count == 1 }

// toStream leaves an ID that is not in the map as it is. Only an engine's container can have had that.
func (m idMap) toStream(id uint32) int {
	inside, _, err := user.IdentityMapping{UIDMaps: m}.ToContainer(int(id), 0)
	switch {
	case err != nil:
		return int(id)
	case m.isSingle():
		return anyID
	default:
		return inside
	}
}

// fromStream returns the ID for chown, where -1 leaves a file to this node's user. isSame is false if that changes who owns it.
func (m idMap) fromStream(id int) (_ int, isSame bool) {
	if id == anyID || m.isSingle() {
		return -1, id == anyID && m.isSingle()
	}
	outside, _, err := user.IdentityMapping{UIDMaps: m}.ToHost(id, 0)
	if err != nil {
		return -1, false
	}
	return outside, true
}
