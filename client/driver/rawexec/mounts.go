package rawexec

import (
	"encoding/json"
	"errors"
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

// A task's mounted files lie in a private folder, its vault, and the declared paths get links to them. So other users
// cannot read them, and a link that leads into a vault is known to be Weir's to remove.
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
	made map[string]int
}

// mountedPaths returns the folders that the mounts declare, and their files by path. An inner mount's file wins.
func mountedPaths(mounts []structs.Mount) (folders []string, files map[string]structs.MountedFile) {
	files = map[string]structs.MountedFile{}
	for _, mount := range mounts {
		if !driver.IsOneFile(mount) {
			folders = append(folders, mount.Path)
		}
		for _, file := range mount.Files {
			files[filepath.Join(mount.Path, file.Name)] = file
		}
	}
	return folders, files
}

// mountTurns are the paths to take turns at. The last part of each is left unresolved, since it may be another task's link.
func mountTurns(mounts []structs.Mount) []string {
	folders, files := mountedPaths(mounts)
	paths := slices.AppendSeq(folders, maps.Keys(files))
	for i, path := range paths {
		paths[i] = filepath.Join(driver.RealPath(filepath.Dir(path)), filepath.Base(path))
	}
	return paths
}

// mount returns what unmount needs, even if it fails.
func (m *mounter) mount(vault string, mounts []structs.Mount) (trace, error) {
	folders, files := mountedPaths(mounts)
	t := trace{Links: slices.Sorted(maps.Keys(files))}
	for _, link := range t.Links {
		folders = append(folders, filepath.Dir(link))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t.Folders = m.claim(folders)

	text, err := json.Marshal(t)
	if err == nil {
		err = errors.Join(os.Mkdir(vault, 0o700), driver.WriteMounted(filepath.Join(vault, traceName), string(text), 0o600))
	}
	if err != nil {
		return t, driver.MountError(mounts[0].Path, err)
	}
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return t, driver.MountError(folder, err)
		}
	}
	for i, link := range t.Links {
		if err := place(files[link], filepath.Join(vault, strconv.Itoa(i)), link); err != nil {
			return t, driver.MountError(link, err)
		}
	}
	return t, nil
}

func place(file structs.MountedFile, kept, link string) error {
	const writable = 0o222
	if err := driver.WriteMounted(kept, file.Data, fs.FileMode(file.Mode)&^writable); err != nil {
		return err
	}
	err := os.Symlink(kept, link)
	if errors.Is(err, fs.ErrExist) {
		return errors.New("the host has a file there, which raw_exec never replaces; the exec driver would cover it")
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
	if m.made == nil {
		m.made = map[string]int{}
	}
	for folder := range ours {
		m.made[folder]++
	}
	return slices.Sorted(maps.Keys(ours))
}

func (m *mounter) unmount(vault string, t trace) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var unused []string
	for _, folder := range t.Folders {
		if m.made[folder]--; m.made[folder] == 0 {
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

// RemoveAbandonedMounts takes off the host what was mounted by a driver that kept its folders in dir, and died.
func RemoveAbandonedMounts(dir string) (err error) {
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
