package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/moby/sys/user"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/keeper"
	"github.com/weirflow/weir/structs"
)

// The agent makes a container's files, and has to remove what the container makes, though each may be any user.
// Modes are enough for most of that. Where the owner matters and the agent cannot set it, the engine does:
// it unpacks a folder's entry over the folder, which keeps the content and needs no program in the image.

// canChown reports whether the agent can itself give a file to the container's user.
func (s *sandbox) canChown() bool {
	return s.driver.uid == 0 && !s.info.rootless && !s.info.remapped && s.uid != unknownUser
}

// isUser reports whether a user of the host is known to be the container's.
func (s *sandbox) isUser(hostUID int) bool {
	if s.info.rootless {
		return s.uid == 0 && hostUID == s.driver.uid
	}
	return !s.info.remapped && hostUID == s.uid
}

// grantAccess lets the container's user use a file, or a folder and its content. The folders above keep the host's other users out.
func (s *sandbox) grantAccess(bind driver.Bind, isInput bool) error {
	// A remapped root has no power over the agent's files, since they belong to no user of its namespace.
	if s.isUser(s.driver.uid) || s.uid == 0 && s.overridesModes && !s.info.remapped {
		return nil
	}
	return walk(bind.Host, func(root *os.Root, name string, info fs.FileInfo) error {
		// An earlier container of the task may have been given the input.
		isOurs := owner(info) == s.driver.uid || isInput && s.job.Shared && s.driver.uid == 0
		isVolume := !isInput && name == filepath.Base(bind.Host) && info.Mode().Perm() == openMode
		switch {
		case info.IsDir() && (isVolume || !isOurs && !isInput):
			return fs.SkipDir // What containers have put there is left alone.
		case !isOurs || !info.IsDir() && !info.Mode().IsRegular():
			return nil
		case !info.IsDir() && s.canChown():
			return root.Lchown(name, s.uid, -1) // This keeps the mode that the workflow asked for.
		default:
			return root.Chmod(name, openToAll(info.Mode(), bind.ReadOnly))
		}
	})
}

// walk visits a file, or a folder and its content, by their names in the folder above. It follows no link.
// It passes over whatever a container has removed, closed or put behind a link, which an earlier or a running one may do.
func walk(top string, visit func(root *os.Root, name string, info fs.FileInfo) error) error {
	ignore := func(err error) error {
		for _, changed := range []error{fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, driver.ErrSwapped} {
			if errors.Is(err, changed) {
				return nil
			}
		}
		return err
	}
	root, err := driver.OpenDirectRoot(filepath.Dir(top))
	if err != nil {
		return ignore(err)
	}
	defer root.Close()
	if info, err := root.Lstat(filepath.Base(top)); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return ignore(err)
	}
	return fs.WalkDir(root.FS(), filepath.Base(top), func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			err = visit(root, name, info)
		}
		return ignore(err)
	})
}

// openMode is that of a volume, and of a folder that the engine has given away, which the agent must still be able to empty.
const openMode = 0o777

// openToAll returns a mode that lets every user read a file, search or run it if that applies, and write to it unless it is read-only.
func openToAll(mode fs.FileMode, readOnly bool) fs.FileMode {
	if mode.IsDir() || mode&0o100 != 0 {
		mode |= 0o111
	}
	if !readOnly {
		mode |= 0o222
	}
	return mode | 0o444
}

func owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return unknownUser
}

// giveOwnership makes the container's user the owner of what git would otherwise refuse. The container must exist.
// Some file systems that a virtual machine shares cannot change owners, and most tasks do without, so a failure is only noted.
func (s *sandbox) giveOwnership() {
	for _, input := range s.job.Inputs {
		if err := s.giveRepositories(input); err != nil {
			s.job.Note(fmt.Sprintf("git may refuse the repository in %s, which could not be given to the container's user: %s", input.Path, engineMessage(err)))
		}
	}
	// As in Kubernetes, a volume belongs to root, which can then clone into it.
	for _, bind := range s.job.Binds {
		if s.uid != 0 || s.isUser(s.driver.uid) || bind.ReadOnly || !s.isNodeOwned(bind) {
			continue
		}
		if info, err := os.Lstat(bind.Host); err == nil && info.Mode() == fs.ModeDir|openMode && owner(info) == s.driver.uid {
			_ = s.give(bind.Path, []gift{{name: ".", modified: info.ModTime()}}) // Hardly any task would care for a note.
		}
	}
}

// giveRepositories gives away the parts of an input whose owner git checks: each work tree, its .git, and each bare repository.
func (s *sandbox) giveRepositories(input driver.Bind) error {
	if s.isUser(s.driver.uid) && !s.job.Shared {
		return nil
	}
	var gifts []gift
	top := filepath.Base(input.Host)
	err := walk(input.Host, func(root *os.Root, name string, info fs.FileInfo) (err error) {
		has := func(entry string) bool {
			_, err := root.Lstat(path.Join(name, entry))
			return err == nil
		}
		// A submodule's .git is a file that names its repository.
		isPointer := info.Mode().IsRegular() && info.Name() == ".git" && name != top && info.Size() <= pointerBytes
		if s.isUser(owner(info)) || !isPointer && (!info.IsDir() || !has(".git") && (!has("HEAD") || !has("objects"))) {
			return nil
		}
		if s.canChown() {
			return root.Lchown(name, s.uid, -1)
		}
		found := gift{name: path.Join(".", strings.TrimPrefix(name, top)), modified: info.ModTime()}
		if isPointer {
			if found.content, err = readSmall(root, name); err != nil {
				return err
			}
		}
		gifts = append(gifts, found)
		return nil
	})
	if err != nil || len(gifts) == 0 {
		return err
	}
	return s.give(input.Path, gifts)
}

// pointerBytes is ample for a .git file, which holds one path.
const pointerBytes = 8 << 10

// readSmall does not hang or read much even if a running container has just replaced the file.
func readSmall(root *os.Root, name string) ([]byte, error) {
	file, err := driver.OnlyRegular(root.OpenFile(name, driver.OutputFlags, 0))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, pointerBytes))
}

// gift is a folder to give to the container's user, or a file to write anew if it has content.
type gift struct {
	name     string
	modified time.Time
	content  []byte
}

// give has the engine give the container's user some entries of a folder in the container.
func (s *sandbox) give(dir string, gifts []gift) error {
	uid, err := s.resolveUser()
	if err != nil {
		return err
	}
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, g := range gifts {
		// Docker passes over an entry named ".", but not one named "/".
		header := &tar.Header{Typeflag: tar.TypeDir, Name: path.Join("/", g.name), Mode: openMode, Uid: uid, ModTime: g.modified}
		if g.content != nil {
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o644, int64(len(g.content))
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(g.content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return s.withoutSwaps(func() error {
		_, err := call(s.driver.api.CopyToContainer, s.id, client.CopyToContainerOptions{DestinationPath: dir, Content: &content})
		return err
	})
}

// passwdBytes bounds what is read of an image's list of users.
const passwdBytes = 16 << 20

// resolveUser returns the number of the container's user, and looks a name up in the container if need be.
func (s *sandbox) resolveUser() (int, error) {
	if s.uid != unknownUser {
		return s.uid, nil
	}
	passwd, err := s.Open("/etc/passwd")
	if err != nil {
		return 0, err
	}
	defer passwd.Close()
	name, _, _ := strings.Cut(s.user, ":")
	found, err := user.ParsePasswdFilter(io.LimitReader(passwd, passwdBytes), func(u user.User) bool { return u.Name == name })
	if len(found) == 0 {
		return 0, cmp.Or(err, fmt.Errorf("the image has no user named %q", name))
	}
	s.uid = found[0].Uid
	return s.uid, nil
}

// unlockVolumes opens up the folders that the container made in its volumes. An agent that is not root could not empty them otherwise.
func (s *sandbox) unlockVolumes() (err error) {
	if s.driver.uid == 0 {
		return nil
	}
	for _, bind := range s.job.Binds {
		if bind.ReadOnly || !s.isNodeOwned(bind) {
			continue
		}
		// Each round may make deeper folders readable, and so find more.
		tried := map[string]bool{}
		for locked := s.lockedFolders(bind.Host, tried); len(locked) > 0; locked = s.lockedFolders(bind.Host, tried) {
			if _, unknown := s.resolveUser(); unknown != nil {
				s.uid = 0 // Any owner is better than a folder that cannot be removed.
			}
			if failed := s.give(bind.Path, locked); failed != nil {
				err = errors.Join(err, s.driver.wrapError("opening the folders in "+bind.Path, failed))
				break
			}
		}
	}
	return err
}

// unlockAbandoned does unlockVolumes for a container that a dead supervisor left. That cannot serve any more, as some of its mounts
// are gone and others may have been swapped. So a new one, which never starts, mounts the outermost folders, which no task can replace.
func (d *dockerDriver) unlockAbandoned(ctx context.Context, left container.Summary) (err error) {
	if d.uid == 0 {
		return nil
	}
	info, err := d.engineInfo(ctx)
	if err != nil {
		return err
	}
	s := d.newSandbox(info, &driver.Job{Task: &structs.Task{}, Note: func(string) {}}, randomSuffix())
	defer func() { err = errors.Join(err, s.Close()) }() // This does the unlocking.
	wanted := &settings{config: container.Config{Image: left.ImageID, Entrypoint: []string{keeper.Path}, Labels: s.labels()}}
	wanted.config.Labels[markerLabel], wanted.config.Labels[folderLabel] = "", filepath.Base(s.folder)
	for i, mounted := range left.Mounts {
		bind := driver.Bind{Host: d.outermost(mounted.Source), Path: "/weir-" + strconv.Itoa(i)}
		if mounted.RW && bind.Host != "" && len(s.lockedFolders(bind.Host, map[string]bool{})) > 0 {
			s.job.Binds, wanted.host.Mounts = append(s.job.Binds, bind), append(wanted.host.Mounts, bindMount(bind))
		}
	}
	if len(s.job.Binds) > 0 {
		s.id, err = s.create("unlock", wanted)
	}
	return err
}

// outermost returns the task's or the claim's folder that a path lies in, or "" if the path is not the node's.
func (d *dockerDriver) outermost(source string) string {
	node := driver.RealPath(filepath.Dir(d.Dir))
	for ; source != filepath.Dir(source); source = filepath.Dir(source) {
		parent := filepath.Dir(source)
		if filepath.Dir(parent) == node || parent == driver.SharedMemory() && strings.HasPrefix(source, driver.MemoryPrefix()) {
			return source
		}
	}
	return ""
}

// lockedFolders lists the folders at or below top that the agent may not empty. It adds them to tried, and skips those already there.
func (s *sandbox) lockedFolders(top string, tried map[string]bool) (locked []gift) {
	// What cannot be read yet is left for the next round.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && !tried[path] {
			if info, err := entry.Info(); err == nil && owner(info) != s.driver.uid && info.Mode()&(fs.ModeSticky|0o007) != 0o007 {
				tried[path] = true
				locked = append(locked, gift{name: strings.TrimPrefix(path, top), modified: info.ModTime()})
			}
		}
		return nil
	})
	return locked
}

// overridesModes reports whether root keeps the capability that lets it use any file.
func (s *settings) overridesModes() bool {
	names := func(list []string) bool {
		return slices.ContainsFunc(list, func(name string) bool {
			name = strings.TrimPrefix(strings.ToUpper(name), "CAP_")
			return name == "ALL" || name == "DAC_OVERRIDE"
		})
	}
	return s.host.Privileged || names(s.host.CapAdd) || !names(s.host.CapDrop)
}
