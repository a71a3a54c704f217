package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The functions of this file never follow a symbolic link, so no path that they build leads out of its layer.

// Stack finishes the layer for its place above the given folders, of which the first is the top one.
func (l *Layer) Stack(ctx context.Context, lower []string) error {
	each := func(names []string, do func(name string, lower []string) error) error {
		for _, name := range names {
			if err := cmp.Or(ctx.Err(), do(name, lower)); err != nil {
				return fmt.Errorf("the entry %.300q: %w", name, err)
			}
		}
		return nil
	}
	if err := each(slices.Sorted(maps.Keys(l.borrowed)), l.borrow); err != nil {
		return err
	}
	slices.Sort(l.emptied)
	if err := each(slices.Compact(l.emptied), l.empty); err != nil {
		return err
	}
	if err := each(l.removed, l.remove); err != nil {
		return err
	}
	maps.DeleteFunc(l.listed, func(_ string, hasEntry bool) bool { return hasEntry })
	return each(slices.Sorted(maps.Keys(l.listed)), l.imply)
}

// borrow makes a hard link to a lower layer's file. The two layers then share it.
func (l *Layer) borrow(name string, lower []string) error {
	target, info := l.find(lower, l.borrowed[name])
	if info == nil || info.IsDir() {
		return fmt.Errorf("it is a hard link to %.300q, which is no file of the image", l.borrowed[name])
	}
	return l.create(name, func(file string) error { return os.Link(target, file) })
}

// imply completes a folder that has no entry. It would otherwise hide the owner and the mode that it has below, such as those of /tmp.
func (l *Layer) imply(name string, lower []string) error {
	own, info := l.find([]string{l.dir}, name)
	if info == nil || !info.IsDir() {
		return nil
	}
	model, _ := l.below(name, lower)
	return l.inherit(own, model)
}

// empty hides what the lower layers have in a folder.
func (l *Layer) empty(name string, lower []string) error {
	if name != "." {
		own, err := l.folder(name)
		if err != nil || own == "" {
			return err
		}
		return l.makeOpaque(own)
	}
	// An overlay ignores the mark on a layer's root.
	for _, dir := range lower {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			l.removed = append(l.removed, entry.Name())
		}
	}
	return nil
}

// remove hides what the lower layers have at a path. A whiteout that hides nothing is left out, since it could show in listings.
func (l *Layer) remove(name string, lower []string) error {
	if own, info := l.find([]string{l.dir}, name); info != nil && info.IsDir() {
		return l.makeOpaque(own)
	}
	if _, info := l.below(name, lower); info == nil {
		return nil
	}
	return l.create(name, func(file string) error {
		return os.NewSyscallError("making a whiteout", unix.Mknod(file, unix.S_IFCHR, 0))
	})
}

func (l *Layer) makeOpaque(dir string) error {
	if err := unix.Lsetxattr(dir, l.opaqueAttribute(), []byte("y"), 0); err != nil {
		return fmt.Errorf("the cache's file system does not take the extended attribute %s: %w", l.opaqueAttribute(), err)
	}
	return nil
}

// create makes a file, unless an entry of the layer has taken its place or that of its folder. The folder keeps its time.
func (l *Layer) create(name string, makeFile func(file string) error) error {
	dir, err := l.folder(path.Dir(name))
	if err != nil || dir == "" {
		return err
	}
	before, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if err := makeFile(filepath.Join(dir, path.Base(name))); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chtimes(dir, time.Time{}, before.ModTime())
}

// folder returns the path of one of the layer's folders, which it makes if need be, or "" if something else is in the way.
func (l *Layer) folder(name string) (string, error) {
	if name == "." {
		return l.dir, nil
	}
	if _, info := l.find([]string{l.dir}, name); info == nil {
		if err := l.create(name, func(dir string) error { return os.Mkdir(dir, 0o755) }); err != nil {
			return "", err
		}
	}
	if own, info := l.find([]string{l.dir}, name); info != nil && info.IsDir() {
		return own, nil
	}
	return "", nil
}

// inherit gives a folder the owner, mode and time of the folder model. Without one it is root's, and open to all.
func (l *Layer) inherit(dir, model string) error {
	uid, gid := l.ids.RootPair()
	mode, modified := fs.FileMode(0o755), time.Time{}
	if info, err := os.Lstat(model); err == nil && info.IsDir() {
		stat := info.Sys().(*syscall.Stat_t)
		uid, gid, mode, modified = int(stat.Uid), int(stat.Gid), info.Mode(), info.ModTime()
	}
	return cmp.Or(os.Lchown(dir, uid, gid), os.Chmod(dir, mode), os.Chtimes(dir, time.Time{}, modified))
}

// below returns what would show at a path if this layer had nothing there.
func (l *Layer) below(name string, lower []string) (string, fs.FileInfo) {
	dirs := l.merge(append([]string{l.dir}, lower...), path.Dir(name))
	own := filepath.Join(l.dir, path.Dir(name))
	return l.find(slices.DeleteFunc(dirs, func(dir string) bool { return dir == own }), path.Base(name))
}

// find returns the file that an overlay of dirs shows at a path. Its info is nil if there is none.
func (l *Layer) find(dirs []string, name string) (string, fs.FileInfo) {
	for _, dir := range l.merge(dirs, path.Dir(name)) {
		file := filepath.Join(dir, path.Base(name))
		info, err := os.Lstat(file)
		if err != nil {
			continue
		}
		if info.Mode()&fs.ModeCharDevice != 0 { // It is a whiteout.
			break
		}
		return file, info
	}
	return "", nil
}

// merge returns the folders that an overlay of dirs merges at a path.
func (l *Layer) merge(dirs []string, name string) []string {
	if name == "." {
		return dirs
	}
	for part := range strings.SplitSeq(name, "/") {
		var merged []string
		for _, dir := range dirs {
			dir = filepath.Join(dir, part)
			info, err := os.Lstat(dir)
			if err != nil {
				continue
			}
			if info.IsDir() {
				merged = append(merged, dir)
			}
			if !info.IsDir() || len(dirs) > 1 && getAttribute(dir, l.opaqueAttribute()) == "y" {
				break
			}
		}
		dirs = merged
	}
	return dirs
}
