package oci

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/userns"
)

// accountBytes is how much of an image's /etc/passwd and /etc/group is read.
const accountBytes = 4 << 20

// users makes containers' user namespaces. A driver of the machine's real root has an empty mapping, and needs none.
type users struct {
	reaper  *process.Reaper
	mapping user.IdentityMapping

	mu sync.Mutex
	// usual is the namespace with that mapping. Containers share it, since it owns nothing.
	usual *os.File
}

// hasOneID reports whether a container can have only one user, as the agent's has no subordinate IDs.
func (u *users) hasOneID() bool { return len(u.mapping.UIDMaps) == 1 }

// With one ID, every file belongs to the container's user. Programs such as tar and dpkg would stop at the first owner that they cannot set,
// so ownerCalls are ignored, as under Charliecloud. apt would stop when it cannot become its own user, so it is told not to try.
var ownerCalls = []string{"chown", "fchown", "lchown", "fchownat", "chown32", "fchown32", "lchown32"}

const aptConfigPath, aptConfig = "/argo/apt.conf", "APT::Sandbox::User \"root\";\n"

// identity is who a container runs as.
type identity struct {
	home string
	// inside has the IDs as the container sees them, and outside as this process does. fsGroup is one of the latter.
	inside, outside *syscall.Credential
	fsGroup         *int64
	// namespace is nil if the IDs are the same. ownsNamespace is set if it was made for this container alone.
	namespace     *os.File
	ownsNamespace bool
}

func (i *identity) close() {
	if i != nil && i.ownsNamespace {
		_ = i.namespace.Close()
	}
}

// lookUp finds a container's user and groups, in the files below its root.
func lookUp(root int, c *config) (*user.ExecUser, error) {
	asked := c.security
	name, group, _ := strings.Cut(c.user, ":")
	if asked.RunAsUser != nil {
		name, group = strconv.FormatInt(*asked.RunAsUser, 10), ""
	}
	if asked.RunAsGroup != nil {
		group = strconv.FormatInt(*asked.RunAsGroup, 10)
	}
	read := func(path string) io.Reader {
		file, err := driver.OnlyRegular(view.OpenIn(root, path))
		if err != nil {
			return strings.NewReader("") // Numbers need no such file, and a name then fails below.
		}
		defer file.Close()
		text, _ := io.ReadAll(io.LimitReader(file, accountBytes))
		return strings.NewReader(string(text))
	}
	found, err := user.GetExecUser(name+":"+group, nil, read("/etc/passwd"), read("/etc/group"))
	if err != nil {
		return nil, fmt.Errorf("the image's user %.100q: %w", c.user, err)
	}
	if isTrue(asked.RunAsNonRoot) && found.Uid == 0 {
		return nil, errors.New("runAsNonRoot is set, and the container would run as root")
	}
	found.Sgids = append(found.Sgids, found.Gid)
	for _, id := range driver.ExtraGroups(&asked) {
		found.Sgids = append(found.Sgids, int(id))
	}
	slices.Sort(found.Sgids)
	found.Sgids = slices.Compact(found.Sgids)
	return found, nil
}

// identify maps a container's user to this process's IDs. A user who has no place in the mapping takes that of root, alone.
func (u *users) identify(who *user.ExecUser, c *config, note func(string)) (i *identity, err error) {
	i = &identity{home: cmp.Or(who.Home, "/"), inside: &syscall.Credential{Uid: uint32(who.Uid), Gid: uint32(who.Gid)}}
	mapping := u.mapping
	uid, gid, err := mapping.ToHost(who.Uid, who.Gid)
	if err != nil {
		uid, gid, i.ownsNamespace = os.Geteuid(), os.Getegid(), true
		mapping = user.IdentityMapping{
			UIDMaps: []user.IDMap{{ID: int64(who.Uid), ParentID: int64(uid), Count: 1}},
			GIDMaps: []user.IDMap{{ID: int64(who.Gid), ParentID: int64(gid), Count: 1}},
		}
	}
	i.outside = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	// A namespace without subordinate groups may not set any.
	i.inside.NoSetGroups = len(u.mapping.GIDMaps) == 1
	for _, group := range who.Sgids {
		_, mapped, err := mapping.ToHost(who.Uid, group)
		if err != nil {
			// An image puts root in several groups, which that does not need.
			if who.Uid != 0 {
				note(fmt.Sprintf("the container is not in group %d: the agent's user has no subordinate ID for it", group))
			}
			continue
		}
		i.inside.Groups = append(i.inside.Groups, uint32(group))
		if fsGroup := c.security.FSGroup; fsGroup != nil && *fsGroup == int64(group) {
			i.fsGroup = new(int64(mapped))
		}
	}
	if u.mapping.Empty() {
		i.inside.Groups = append(i.inside.Groups, c.devices.groups...)
	} else if len(c.devices.groups) > 0 && !i.inside.NoSetGroups {
		// The host's groups have no number in a user namespace, so the only way to have one is to keep all of the agent's.
		i.inside.NoSetGroups = true
		note("the container has the agent's groups instead of its own, so that it can open its devices")
	}
	if i.ownsNamespace {
		i.namespace, err = u.newNamespace(mapping)
	} else {
		i.namespace, err = u.usualNamespace()
	}
	return i, err
}

func (u *users) usualNamespace() (_ *os.File, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.usual == nil && !u.mapping.Empty() {
		u.usual, err = u.newNamespace(u.mapping)
	}
	return u.usual, err
}

// newNamespace needs a process for a moment, since a thread cannot have a user namespace of its own.
func (u *users) newNamespace(mapping user.IdentityMapping) (namespace *os.File, err error) {
	holder, err := u.reaper.StartInit(unix.CLONE_NEWUSER, "")
	if err == nil {
		defer holder.Wait()
		defer holder.Stop()
		err = errors.Join(userns.WriteMap(holder.PID(), "uid", mapping.UIDMaps), userns.WriteMap(holder.PID(), "gid", mapping.GIDMaps))
	}
	if err == nil {
		namespace, err = os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.PID()))
	}
	if err != nil {
		return nil, fmt.Errorf("making the container's user namespace: %w", err)
	}
	return namespace, nil
}
