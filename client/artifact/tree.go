package artifact

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/structs/limits"
)

// cleanEntryName cleans a name from an archive, and refuses one that is not below its top. The top itself is ".".
func cleanEntryName(name string) (string, error) {
	if err := limits.ArtifactNameBytes.Check("the name of an entry", len(name)); err != nil {
		return "", err
	}
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("the entry %.200q leads out of its folder", name)
	}
	return path.Clean(name), nil
}

// tree writes an artifact's entries into a folder of a stage, which nobody else writes to. Their names must come from cleanEntryName.
// It makes links but never follows one, so no archive can write outside the folder.
type tree struct {
	root  *os.Root
	tally *tally
	// last is the folder of the latest entry. It stays open, since the next entry most likely goes there too.
	last     *os.Root
	lastName string
	buffer   []byte
}

func (t *tree) close() {
	if t.last != nil {
		_ = t.last.Close()
		t.last = nil
	}
}

// openFolder opens a folder one name at a time, and makes those that are missing.
func (t *tree) openFolder(name string) (*os.Root, error) {
	if name == "." {
		return t.root, nil
	}
	if t.last != nil && name == t.lastName {
		return t.last, nil
	}
	t.close()
	at := t.root
	for step := range strings.SplitSeq(name, "/") {
		next, err := t.openChild(at, step)
		t.close()
		if err != nil {
			return nil, err
		}
		at, t.last = next, next
	}
	t.lastName = name
	return at, nil
}

func (t *tree) openChild(at *os.Root, name string) (*os.Root, error) {
	switch info, err := at.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		if err := t.tally.addEntry(); err != nil {
			return nil, err
		}
		if err := makeFolder(at, name); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%.200q is used as a folder, but is a file or a link", name)
	}
	return at.OpenRoot(name)
}

// makeFolder makes a folder that a task of any user can read, whatever the umask.
func makeFolder(at *os.Root, name string) error {
	if err := at.Mkdir(name, 0o755); err != nil {
		return err
	}
	return at.Chmod(name, 0o755)
}

// addFolder always leaves the owner full access, since the node has yet to fill the folder and will have to remove it.
func (t *tree) addFolder(name string, mode fs.FileMode) error {
	dir, err := t.openFolder(name)
	if err != nil {
		return err
	}
	return dir.Chmod(".", mode.Perm()|0o700)
}

// makeRoom opens the folder for a new file or link, and removes any that has its name: as in tar, a later entry replaces an earlier one.
func (t *tree) makeRoom(name string) (dir *os.Root, base string, err error) {
	if dir, err = t.openFolder(path.Dir(name)); err != nil {
		return nil, "", err
	}
	base = path.Base(name)
	switch info, err := dir.Lstat(base); {
	case errors.Is(err, fs.ErrNotExist):
		return dir, base, nil
	case err != nil:
		return nil, "", err
	case info.IsDir():
		return nil, "", fmt.Errorf("the entry %.200q is both a folder and not one", name)
	}
	return dir, base, dir.Remove(base)
}

func (t *tree) addFile(name string, mode fs.FileMode, modified time.Time, content io.Reader) error {
	dir, base, err := t.makeRoom(name)
	if err != nil {
		return err
	}
	file, err := dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if t.buffer == nil {
		t.buffer = make([]byte, bufferBytes)
	}
	// The wrapper hides the file's ReadFrom, which would make a buffer for each entry.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, io.TeeReader(content, t.tally), t.buffer)
	if err := errors.Join(err, file.Chmod(mode.Perm()), file.Close()); err != nil {
		return err
	}
	return dir.Chtimes(base, modified, modified)
}

func (t *tree) addSymlink(name, target string) error {
	dir, base, err := t.makeRoom(name)
	if err != nil {
		return err
	}
	return dir.Symlink(target, base)
}

func (t *tree) addHardLink(name, target string) error {
	if info, err := lstatDirect(t.root, target); err != nil || !info.Mode().IsRegular() || name == target {
		return fmt.Errorf("the entry %.200q is a hard link to %.200q, which is not an earlier file of the archive", name, target)
	}
	if _, _, err := t.makeRoom(name); err != nil {
		return err
	}
	return t.root.Link(target, name)
}

// lstatDirect is like Lstat, but follows no link on the way either: a path through a link or a file does not exist.
func lstatDirect(root *os.Root, name string) (fs.FileInfo, error) {
	first, rest, deeper := strings.Cut(name, "/")
	info, err := root.Lstat(first)
	if err != nil || !deeper {
		return info, err
	}
	if !info.IsDir() {
		return nil, fs.ErrNotExist
	}
	below, err := root.OpenRoot(first)
	if err != nil {
		return nil, err
	}
	defer below.Close()
	return lstatDirect(below, rest)
}

// listNames lists at most n entries of a folder, or all if n is 0.
func listNames(root *os.Root, name string, n int) ([]string, error) {
	dir, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	found, err := dir.Readdirnames(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return found, err
}
