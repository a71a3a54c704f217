package exec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/structs/limits"
)

// ownFolders are the folders that every root has for its task, parents first.
var ownFolders = []struct {
	path string
	mode fs.FileMode
}{
	{"/tmp", fs.ModeSticky | 0o777},
	{"/argo", 0o755},
	{filepath.Dir(driver.ScriptPath), 0o755},
	{homeDir, 0o700},
}

const rootMode = 0o755

// root is the folder on disk that becomes a task's "/".
type root struct {
	dir string
	// mounts are the host's paths to mount in it. Each has a mount point at the same path.
	mounts []string
	// mirrored has the modification time of each of the host's folders that it mirrors.
	mirrored map[string]time.Time
	// reusable is false if the root was made for one task alone. progress is as in its layout.
	reusable bool
	progress string
}

// rootPool makes roots in dir, and keeps the reusable ones in two queues: without a progress file, and with one.
type rootPool struct {
	dir                  string
	spares, withProgress chan *root
}

func (p *rootPool) sparesFor(progress string) chan *root {
	if progress != "" {
		return p.withProgress
	}
	return p.spares
}

// take returns a root that has all of the layout's folders.
func (p *rootPool) take(l layout) (*root, error) {
	r, err := p.reuseOrBuild(l)
	if err != nil {
		return nil, err
	}
	for _, folder := range l.folders {
		if err := r.makeFolder(folder); err != nil {
			return nil, errors.Join(err, r.remove())
		}
	}
	return r, nil
}

// reuseOrBuild returns a spare root if the layout allows it. It removes the spares that it finds unsuitable.
func (p *rootPool) reuseOrBuild(l layout) (*root, error) {
	if !l.canReuseRoot() {
		return p.build(l, false)
	}
	spares := p.sparesFor(l.progress)
	for r, ok := chans.Take(spares); ok; r, ok = chans.Take(spares) {
		if r.progress == l.progress && r.isCurrent() {
			return r, nil
		}
		if err := r.remove(); err != nil {
			return nil, err
		}
	}
	return p.build(l, true)
}

// isCurrent reports whether the host's folders still have the entries that the root mirrors.
func (r *root) isCurrent() bool {
	for dir, changed := range r.mirrored {
		if info, err := os.Stat(dir); err != nil || !info.ModTime().Equal(changed) {
			return false
		}
	}
	return true
}

// skeleton returns the root's top, and the folders on the way to the progress file. A task that changes one prevents reuse.
func (r *root) skeleton() []string {
	folders := []string{r.dir}
	for dir := filepath.Dir(r.progress); len(dir) > 1; dir = filepath.Dir(dir) {
		folders = append(folders, r.dir+dir)
	}
	return folders
}

// release keeps a root for a later task if it can be made as good as new, and otherwise removes it.
func (p *rootPool) release(r *root) error {
	isUsed := func(dir string) bool { return !driver.IsUntouched(dir, rootMode) }
	if !r.reusable || slices.ContainsFunc(r.skeleton(), isUsed) {
		return r.remove()
	}
	if err := r.resetOwnFolders(); err != nil {
		return r.remove()
	}
	if kept := chans.Offer(p.sparesFor(r.progress), r); kept {
		return nil
	}
	return r.remove()
}

func (p *rootPool) build(l layout, reusable bool) (*root, error) {
	dir, err := os.MkdirTemp(p.dir, "root-")
	if err != nil {
		return nil, err
	}
	r := &root{dir: dir, mirrored: map[string]time.Time{}, reusable: reusable, progress: l.progress}
	if err := errors.Join(r.mirror("/", l), r.makeSkeleton(), r.resetOwnFolders()); err != nil {
		return nil, errors.Join(err, r.remove())
	}
	return r, nil
}

// makeSkeleton makes the progress file's mount point, and stamps the skeleton so that changes to it show.
func (r *root) makeSkeleton() error {
	if r.progress != "" {
		if err := r.makeFolder(filepath.Dir(r.progress)); err != nil {
			return err
		}
		if err := driver.WriteMounted(r.dir+r.progress, "", 0o644); err != nil {
			return err
		}
	}
	var err error
	for _, dir := range r.skeleton() {
		err = errors.Join(err, os.Chmod(dir, rootMode), driver.Stamp(dir))
	}
	return err
}

// mirror gives the root a counterpart of each entry of one of the host's folders.
func (r *root) mirror(dir string, l layout) error {
	if info, err := os.Stat(dir); err == nil {
		r.mirrored[dir] = info.ModTime()
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if slices.Contains(privateDirs, path) {
			continue
		}
		if err := r.mirrorEntry(path, entry, l); err != nil && !isInaccessible(err) {
			return err
		}
	}
	return nil
}

// isInaccessible reports whether an entry of the host has gone, or is closed to this user.
func isInaccessible(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// mirrorEntry copies a link or an output, descends into a folder that must be mirrored, and makes a mount point for anything else.
func (r *root) mirrorEntry(path string, entry fs.DirEntry, l layout) error {
	counterpart := r.dir + path
	isOutput := entry.Type().IsRegular() && slices.Contains(l.outputs, path) && !l.isPrivate(path)
	switch {
	case entry.Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return os.Symlink(target, counterpart)
	case entry.IsDir() && l.mirrors(path):
		if err := os.Mkdir(counterpart, 0o755); err != nil || l.isPrivate(path) {
			return err
		}
		return r.mirror(path, l)
	case entry.IsDir():
		r.mounts = append(r.mounts, path)
		return os.Mkdir(counterpart, 0o755)
	case isOutput && (!slices.Contains(l.exports, path) || !isLarge(entry)):
		return copyOutput(path, counterpart, entry)
	default:
		r.mounts = append(r.mounts, path)
		return os.WriteFile(counterpart, nil, 0o644)
	}
}

// isLarge reports whether a file is too large to be an output parameter.
func isLarge(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Size() > int64(limits.ParameterBytes.Max)
}

// copyOutput gives the task its own copy of a host's file that it declares as an output, as an image would.
// A file that is too large for a parameter is left out.
func copyOutput(from, to string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil || isLarge(entry) {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, info.Mode().Perm()|0o600)
}

// makeFolder makes a folder of the view. It follows no link out of the root, since that would change the host's files.
func (r *root) makeFolder(path string) error {
	if path == "/tmp" || path == "/" {
		return nil
	}
	inside, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer inside.Close()
	if err := inside.MkdirAll(path[1:], 0o755); err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", path, errors.Unwrap(err))
	}
	return nil
}

// resetOwnFolders replaces those of the task's own folders that are missing or have been used, and stamps them.
func (r *root) resetOwnFolders() error {
	changed := false
	for _, folder := range ownFolders {
		if driver.IsUntouched(r.dir+folder.path, folder.mode) {
			continue
		}
		changed = true
		path := r.dir + folder.path
		if err := errors.Join(driver.RemoveAll(path), os.Mkdir(path, 0o700), os.Chmod(path, folder.mode)); err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	err := driver.Stamp(r.dir)
	for _, folder := range ownFolders {
		err = errors.Join(err, driver.Stamp(r.dir+folder.path))
	}
	return err
}

// remove cannot reach the host's files, because the root's mounts exist only in a namespace that the caller is never in.
func (r *root) remove() error { return driver.RemoveAll(r.dir) }
