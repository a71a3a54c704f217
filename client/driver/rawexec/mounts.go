package rawexec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// raw_exec cannot mount anything, so it puts symbolic links at the declared paths instead.
// Mounted files lie in a private folder, the mount directory, which the links lead into. So other users cannot read them,
// and any link that leads into such a folder is known to be Weir's to remove.
// A bind's link also leads through it. The containers of an allocation share one mount directory.

// linkTarget is what a link leads to: a bind's source if host is set, and otherwise a file with this mode and data.
type linkTarget struct {
	host string
	mode uint32
	data string
}

// mountPlan lists the folders and links that a job's mounts and binds need on the host, by declared path.
type mountPlan struct {
	folders []string
	links   map[string]linkTarget
	// binds are in order, outer ones first.
	binds []driver.Bind
}

// newMountPlan takes mounts with outer ones first, so an inner mount's file replaces an outer one's at the same path.
func newMountPlan(mounts []structs.Mount, binds []driver.Bind) mountPlan {
	p := mountPlan{links: map[string]linkTarget{}, binds: binds}
	for _, bind := range binds {
		if bind.Path != filepath.Clean(bind.Host) {
			p.links[bind.Path] = linkTarget{host: bind.Host}
		}
	}
	for _, mount := range mounts {
		if !driver.IsOneFile(mount) {
			p.folders = append(p.folders, mount.Path)
		}
		for _, file := range mount.Files {
			p.links[filepath.Join(mount.Path, file.Name)] = linkTarget{mode: file.Mode, data: file.Data}
		}
	}
	return p
}

func (p mountPlan) paths() []string {
	return slices.AppendSeq(slices.Clone(p.folders), maps.Keys(p.links))
}

// isBound reports whether a path is that of a bind, or lies inside one.
func (p mountPlan) isBound(path string) bool {
	return slices.ContainsFunc(p.binds, func(bind driver.Bind) bool { return driver.Within(path, bind.Path) })
}

// onHost returns where a path will be once the binds that it lies inside are made.
func (p mountPlan) onHost(path string) string {
	for _, bind := range slices.Backward(p.binds) {
		if path != bind.Path && driver.Within(path, bind.Path) {
			return bind.Host + path[len(bind.Path):]
		}
	}
	return path
}

const (
	mountDirSuffix = ".mounts"
	// manifestName is the file in which a mount directory keeps its manifest, in case this process dies.
	manifestName = "trace"
)

// manifest lists what an allocation's mounts add to the host. It is stored as JSON.
type manifest struct {
	Folders []string
	Links   []string
}

// mounter makes and removes the links and folders that stand in for mounts.
type mounter struct {
	mu sync.Mutex
	// made counts the jobs that use each folder which was made for a mount.
	made      map[string]int
	mountDirs map[string]*mountDir
	// links are those that exist, by real path.
	links map[string]placedLink
	// foreignTasks counts the tasks of other supervisors, whose links are not in links.
	foreignTasks int
}

type placedLink struct {
	linkTarget
	mountDir string
}

// mountDir is one allocation's mount directory. It counts the jobs that use it, and the files that are numbered in it.
type mountDir struct {
	manifest
	jobs, files int
}

// realPath resolves the host's links in a path, but not those of tasks, which come and go.
func (m *mounter) realPath(path string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	resolved, _ := m.resolve(path)
	return resolved
}

// resolve is realPath, and also reports whether the path is at or below a task's link. The caller holds mu.
func (m *mounter) resolve(path string) (resolved string, inLink bool) {
	if len(m.links)+m.foreignTasks == 0 || path == "/" {
		return driver.RealPath(path), false
	}
	parent, inLink := m.resolve(filepath.Dir(path))
	path = filepath.Join(parent, filepath.Base(path))
	if _, ours := m.links[path]; ours || inLink || (m.foreignTasks > 0 && leadsIntoMountDir(path)) {
		return path, true
	}
	return driver.RealPath(path), false
}

// mount carries out a plan, with dir as the mount directory. It must be followed by unmount, even if it fails.
func (m *mounter) mount(dir string, p mountPlan) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.mountDirs[dir]
	if state == nil {
		state = &mountDir{}
		m.mountDirs[dir] = state
	}
	state.jobs++

	// links and folders have the host's path for each link and its parent. folders then goes on with the plan's own.
	declared := slices.Sorted(maps.Keys(p.links))
	var links, folders []string
	for _, path := range declared {
		path = p.onHost(path)
		folder := driver.RealPath(filepath.Dir(path))
		links = append(links, filepath.Join(folder, filepath.Base(path)))
		folders = append(folders, folder)
	}
	for _, folder := range p.folders {
		folders = append(folders, p.onHost(folder))
	}
	state.Links = append(state.Links, links...)
	state.Folders = append(state.Folders, m.claimFolders(folders)...)
	if err := state.write(dir); err != nil {
		return driver.MountError(p.paths()[0], err)
	}
	for i, path := range slices.Concat(declared, p.folders) {
		err := os.MkdirAll(folders[i], 0o755)
		if err == nil && i < len(links) {
			state.files++
			err = m.makeLink(p.links[path], filepath.Join(dir, strconv.Itoa(state.files)), links[i])
		}
		if err != nil {
			return driver.MountError(path, err)
		}
	}
	return nil
}

// write stores the manifest atomically.
func (m manifest) write(dir string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, manifestName)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path+".new", text, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// makeLink puts a target in the mount directory and links to it, unless another container of the allocation has done the same.
// The caller holds mu.
func (m *mounter) makeLink(from linkTarget, inMountDir, link string) (err error) {
	wanted := placedLink{from, filepath.Dir(inMountDir)}
	if there, ok := m.links[link]; ok {
		if there != wanted {
			return errors.New("another container has something else there, and under raw_exec all see the same files; the exec driver keeps them apart")
		}
		return nil
	}
	const writable = 0o222
	if from.host != "" {
		err = os.Symlink(from.host, inMountDir)
	} else {
		err = driver.WriteMounted(inMountDir, from.data, fs.FileMode(from.mode)&^writable)
	}
	if err != nil {
		return err
	}
	err = os.Symlink(inMountDir, link)
	switch {
	case err == nil:
		m.links[link] = wanted
	case errors.Is(err, fs.ErrExist):
		kind := "file"
		if info, err := os.Stat(link); err == nil && info.IsDir() {
			kind = "folder"
		}
		return fmt.Errorf("the host has a %s there, which raw_exec never replaces; the exec driver would cover it", kind)
	}
	return err
}

// claimFolders counts a new user of each folder or parent that exists only for mounts, or is missing. It returns those. The caller holds mu.
func (m *mounter) claimFolders(folders []string) []string {
	ours := map[string]bool{}
	for _, folder := range folders {
		for folder = driver.RealPath(folder); !ours[folder]; folder = filepath.Dir(folder) {
			if _, err := os.Lstat(folder); m.made[folder] == 0 && !errors.Is(err, fs.ErrNotExist) {
				break
			}
			ours[folder] = true
		}
	}
	for folder := range ours {
		m.made[folder]++
	}
	return slices.Sorted(maps.Keys(ours))
}

// unmount removes an allocation's links and folders, once its last job is done with them.
func (m *mounter) unmount(mountDir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.mountDirs[mountDir]
	state.jobs--
	if state.jobs > 0 {
		return nil
	}
	delete(m.mountDirs, mountDir)
	maps.DeleteFunc(m.links, func(_ string, link placedLink) bool { return link.mountDir == mountDir })
	var unused []string
	for _, folder := range state.Folders {
		m.made[folder]--
		if m.made[folder] == 0 {
			delete(m.made, folder)
			unused = append(unused, folder)
		}
	}
	err := removeLinks(mountDir, state.Links)
	removeEmpty(unused)
	return errors.Join(err, driver.RemoveAll(mountDir))
}

// removeLinks removes the links that still lead into a mount directory, and leaves alone anything that has replaced one.
func removeLinks(mountDir string, links []string) (err error) {
	for _, link := range links {
		if target, _ := os.Readlink(link); filepath.Dir(target) == mountDir {
			err = errors.Join(err, os.Remove(link))
		}
	}
	return err
}

// removeEmpty removes folders, inner ones first.
func removeEmpty(folders []string) {
	for _, folder := range slices.Backward(slices.Sorted(slices.Values(folders))) {
		_ = syscall.Rmdir(folder) // This fails if a task has left files in it.
	}
}

// removeAbandonedMounts removes the links and folders that a dead supervisor left on the host. dir has its mount directories.
func removeAbandonedMounts(dir string) error {
	var folders []string
	err := driver.EachEntry(dir, func(mountDir string) error {
		if !strings.HasSuffix(mountDir, mountDirSuffix) {
			return nil
		}
		// A manifest is written before anything that it lists is made, so without one there is nothing to remove.
		text, _ := os.ReadFile(filepath.Join(mountDir, manifestName))
		var left manifest
		_ = json.Unmarshal(text, &left)
		folders = append(folders, left.Folders...)
		return removeLinks(mountDir, left.Links)
	})
	removeEmpty(folders)
	return err
}
