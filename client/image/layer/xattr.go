package layer

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// xattrPrefix begins the records of a tarball that are extended attributes.
	xattrPrefix  = "SCHILY.xattr."
	capabilities = "security.capability"
)

// attributes returns the records of the extended attributes that an image may set. It may not steer the overlay, or label the host's files.
func (l *Layer) attributes(records map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range records {
		name, isAttribute := strings.CutPrefix(key, xattrPrefix)
		if !isAttribute {
			continue
		}
		switch {
		case name == capabilities && len(value) >= capabilityBytes:
			kept[key] = l.mapCapabilities([]byte(value))
		case name == "system.posix_acl_access" || name == "system.posix_acl_default":
			kept[key] = l.mapACL([]byte(value))
		case strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay."):
			kept[key] = value
		}
	}
	return kept
}

// capabilityBytes is the size of version 2 of the kernel's vfs_cap_data. Version 3 adds the ID of the root that they are valid under.
const capabilityBytes = 20

// mapCapabilities makes a file's capabilities valid under the container's root.
func (l *Layer) mapCapabilities(value []byte) string {
	const version = 3 // The offset of the version.
	value = value[:capabilityBytes]
	value[version] = 2
	if root, _ := mapID(l.ids.UIDMaps, 0); root != 0 {
		value[version] = 3
		value = binary.LittleEndian.AppendUint32(value, uint32(root))
	}
	return string(value)
}

// mapACL maps the users and groups that an access control list names. It has a version of 4 bytes, and then 8 bytes for each entry.
func (l *Layer) mapACL(value []byte) string {
	const namedUser, namedGroup = 2, 8
	for entry := value[min(4, len(value)):]; len(entry) >= 8; entry = entry[8:] {
		id := int(binary.LittleEndian.Uint32(entry[4:]))
		switch binary.LittleEndian.Uint16(entry) {
		case namedUser:
			id, _ = mapID(l.ids.UIDMaps, id)
		case namedGroup:
			id, _ = mapID(l.ids.GIDMaps, id)
		}
		binary.LittleEndian.PutUint32(entry[4:], uint32(id))
	}
	return string(value)
}

// opaqueAttribute marks a folder that hides those below it. An overlay in a user namespace cannot read trusted attributes.
func (l *Layer) opaqueAttribute() string {
	if l.ids.Empty() {
		return "trusted.overlay.opaque"
	}
	return "user.overlay.opaque"
}

// getAttribute returns a short attribute, or "" if the file has none.
func getAttribute(file, name string) string {
	value := make([]byte, 64)
	n, err := unix.Lgetxattr(file, name, value)
	if err != nil {
		return ""
	}
	return string(value[:n])
}
