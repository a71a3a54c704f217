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

// source is what a link leads to: a bind's path on the host, or else a mounted file.
type source struct {
	host string
	mode uint32
	data string
}

// plan is what a job's mounts and binds need on the host, by declared path.
type plan struct {
	folders []string
	links   map[string]source
	// binds has each before those that lie inside it.
	binds []driver.Bind
}

// newPlan lets an inner mount's file win.
func newPlan(mounts []structs.Mount, binds []driver.Bind) plan {
	p := plan{links: map[string]source{}, binds: binds}
	for _, bind := range binds {
		if bind.Path != filepath.Clean(bind.Host) {
			p.links[bind.Path] = source{host: bind.Host}
		}
	}
	for _, mount := range mounts {
		if !driver.IsOneFile(mount) {
			p.folders = append(p.folders, mount.Path)
		}
		for _, file := range mount.Files {
			p.links[filepath.Join(mount.Path, file.Name)] = source{mode: file.Mode, data: file.Data}
		}
	}
	return p
}

func (p plan) paths() []string { return slices.AppendSeq(slices.Clone(p.folders), maps.Keys(p.links)) }

// isBound reports whether a path is that of a bind, or lies inside one.
func (p plan) isBound(path string) bool {
	return slices.ContainsFunc(p.binds, func(bind driver.Bind) bool { return driver.Within(path, bind.Path) })
}

// onHost returns where a path will be once the binds that it lies inside are made.
func (p plan) onHost(path string) string {
	for _, bind := range slices.Backward(p.binds) {
		if path != bind.Path && driver.Within(path, bind.Path) {
			return bind.Host + path[len(bind.Path):]
		}
	}
	return path
}

// A task's mounted files lie in a private folder, its vault, and the declared paths get links to them. So other users
// cannot read them, and a link that leads into a vault is known to be Weir's to remove.
// A bind's link leads through the vault too. The containers of an allocation share one.
const (
	vaultSuffix = ".mounts"
	// traceName is the vault's file that holds its trace, for the case that this process dies.
	traceName = "trace"
)

// trace is what a task's mounts add to the host.
type trace struct {
	Folders []string
	Links   []string
}

// mounter puts mounts at their paths, and takes them away. The zero value is ready.
type mounter struct {
	mu sync.Mutex
	// made counts the tasks that use each folder which was made for a mount.
	made   map[string]int
	vaults map[string]*vault
	// links are those in place, by real path.
	links map[string]placed
	// holds counts the tasks of other supervisors, which have links too.
	holds int
}

type placed struct {
	source
	vault string
}

type vault struct {
	trace
	jobs, files int
}

// realPath resolves the host's links in a path, but not those of tasks, which come and go.
func (m *mounter) realPath(path string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	resolved, _ := m.resolve(path)
	return resolved
}

// resolve also reports whether it has met a task's link. The caller holds mu.
func (m *mounter) resolve(path string) (resolved string, met bool) {
	if len(m.links)+m.holds == 0 || path == "/" {
		return driver.RealPath(path), false
	}
	parent, met := m.resolve(filepath.Dir(path))
	path = filepath.Join(parent, filepath.Base(path))
	if _, ours := m.links[path]; ours || met || (m.holds > 0 && leadsIntoVault(path)) {
		return path, true
	}
	return driver.RealPath(path), false
}

// mount must be followed by unmount, even if it fails.
func (m *mounter) mount(dir string, p plan) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.vaults[dir]
	if v == nil {
		v = &vault{}
		m.vaults[dir] = v
	}
	v.jobs++

	declared := slices.Sorted(maps.Keys(p.links))
	var links, folders []string
	for _, path := range declared {
		path = p.onHost(path)
		folder := driver.RealPath(filepath.Dir(path))
		links, folders = append(links, filepath.Join(folder, filepath.Base(path))), append(folders, folder)
	}
	for _, folder := range p.folders {
		folders = append(folders, p.onHost(folder))
	}
	v.Links, v.Folders = append(v.Links, links...), append(v.Folders, m.claim(folders)...)
	if err := v.write(dir); err != nil {
		return driver.MountError(p.paths()[0], err)
	}
	for i, path := range slices.Concat(declared, p.folders) {
		err := os.MkdirAll(folders[i], 0o755)
		if err == nil && i < len(links) {
			v.files++
			err = m.place(p.links[path], filepath.Join(dir, strconv.Itoa(v.files)), links[i])
		}
		if err != nil {
			return driver.MountError(path, err)
		}
	}
	return nil
}

// write replaces the trace in one step.
func (t trace) write(dir string) error {
	text, err := json.Marshal(t)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, traceName)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path+".new", text, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// place makes a link, unless another container of the allocation has made the same. The caller holds mu.
func (m *mounter) place(from source, kept, link string) (err error) {
	wanted := placed{from, filepath.Dir(kept)}
	if there, ok := m.links[link]; ok {
		if there != wanted {
			return errors.New("another container has something else there, and under raw_exec all see the same files; the exec driver keeps them apart")
		}
		return nil
	}
	const writable = 0o222
	if from.host != "" {
		err = os.Symlink(from.host, kept)
	} else {
		err = driver.WriteMounted(kept, from.data, fs.FileMode(from.mode)&^writable)
	}
	if err != nil {
		return err
	}
	err = os.Symlink(kept, link)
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

// claim returns those of the folders and their parents that the host does not have of its own. The caller holds mu.
func (m *mounter) claim(folders []string) []string {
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

// unmount leaves all in place until the allocation's last job is done with it.
func (m *mounter) unmount(vault string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.vaults[vault]
	t.jobs--
	if t.jobs > 0 {
		return nil
	}
	delete(m.vaults, vault)
	maps.DeleteFunc(m.links, func(_ string, link placed) bool { return link.vault == vault })
	var unused []string
	for _, folder := range t.Folders {
		m.made[folder]--
		if m.made[folder] == 0 {
			delete(m.made, folder)
			unused = append(unused, folder)
		}
	}
	err := removeLinks(vault, t.Links)
	removeEmpty(unused)
	return errors.Join(err, driver.RemoveAll(vault))
}

// removeLinks spares whatever has taken a link's place.
func removeLinks(vault string, links []string) (err error) {
	for _, link := range links {
		if target, _ := os.Readlink(link); filepath.Dir(target) == vault {
			err = errors.Join(err, os.Remove(link))
		}
	}
	return err
}

func removeEmpty(folders []string) {
	for _, folder := range slices.Backward(slices.Sorted(slices.Values(folders))) {
		_ = syscall.Rmdir(folder) // fails if a task has left files in it
	}
}

// removeAbandonedMounts takes off the host what was mounted by a driver that kept its folders in dir, and died.
func removeAbandonedMounts(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // no folder, no mounts
	var folders []string
	for _, entry := range entries {
		vault := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(vault, vaultSuffix) {
			continue
		}
		var t trace
		// A trace is whole before anything that it lists is made.
		if text, unread := os.ReadFile(filepath.Join(vault, traceName)); unread == nil && json.Unmarshal(text, &t) == nil {
			err = errors.Join(err, removeLinks(vault, t.Links))
			folders = append(folders, t.Folders...)
		}
	}
	removeEmpty(folders)
	return err
}
