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

// budget is what one input has unpacked so far.
type budget struct{ bytes, entries int }

func (b *budget) addEntry() error {
	b.entries++
	return limits.ArtifactEntries.Check("its number of entries", b.entries)
}

// meter charges what is read from r to the budget.
func (b *budget) meter(r io.Reader) io.Reader { return &metered{r, b} }

type metered struct {
	source io.Reader
	budget *budget
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.budget.bytes += n
	if exceeded := limits.ArtifactBytes.Check("its unpacked size", m.budget.bytes); exceeded != nil {
		return 0, exceeded
	}
	return n, err
}

// entryName cleans a name from an archive, and refuses one that is not below its top. The top itself is ".".
func entryName(name string) (string, error) {
	if err := limits.ArtifactNameBytes.Check("the name of an entry", len(name)); err != nil {
		return "", err
	}
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("the entry %.200q leads out of its folder", name)
	}
	return path.Clean(name), nil
}

// tree writes entries into a folder that nobody else writes to. It makes links, but never follows one.
// Names have been through entryName.
type tree struct {
	root   *os.Root
	budget *budget
	// last is the folder of the latest entry, where the next most likely goes too.
	last     *os.Root
	lastName string
	buffer   []byte
}

func (t *tree) close() {
	if t.last != nil {
		_ = t.last.Close() // a folder has nothing to flush
		t.last = nil
	}
}

// enter opens a folder, making what is missing of it.
func (t *tree) enter(name string) (*os.Root, error) {
	if name == "." {
		return t.root, nil
	}
	if t.last != nil && name == t.lastName {
		return t.last, nil
	}
	t.close()
	at := t.root
	for step := range strings.SplitSeq(name, "/") {
		next, err := t.descend(at, step)
		t.close()
		if err != nil {
			return nil, err
		}
		at, t.last = next, next
	}
	t.lastName = name
	return at, nil
}

func (t *tree) descend(at *os.Root, name string) (*os.Root, error) {
	switch info, err := at.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		if err := t.budget.addEntry(); err != nil {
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

// makeFolder makes one that a task of any user can read, whatever the umask.
func makeFolder(at *os.Root, name string) error {
	if err := at.Mkdir(name, 0o755); err != nil {
		return err
	}
	return at.Chmod(name, 0o755)
}

// folder stays open to its owner, who has yet to fill it and will have to remove it.
func (t *tree) folder(name string, mode fs.FileMode) error {
	dir, err := t.enter(name)
	if err != nil {
		return err
	}
	return dir.Chmod(".", mode.Perm()|0o700)
}

// vacate makes room for what is not a folder. As in tar, a later entry replaces an earlier one.
func (t *tree) vacate(name string) (dir *os.Root, base string, err error) {
	dir, err = t.enter(path.Dir(name))
	if err != nil {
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

func (t *tree) file(name string, mode fs.FileMode, modified time.Time, content io.Reader) error {
	dir, base, err := t.vacate(name)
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
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, t.budget.meter(content), t.buffer)
	if err := errors.Join(err, file.Chmod(mode.Perm()), file.Close()); err != nil {
		return err
	}
	return dir.Chtimes(base, modified, modified)
}

func (t *tree) link(name, target string) error {
	dir, base, err := t.vacate(name)
	if err != nil {
		return err
	}
	return dir.Symlink(target, base)
}

func (t *tree) hardLink(name, target string) error {
	if info, err := lstatDirect(t.root, target); err != nil || !info.Mode().IsRegular() || name == target {
		return fmt.Errorf("the entry %.200q is a hard link to %.200q, which is not an earlier file of the archive", name, target)
	}
	if _, _, err := t.vacate(name); err != nil {
		return err
	}
	return t.root.Link(target, name)
}

// lstatDirect is Lstat, except that nothing exists beyond a link or a file.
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

// names lists at most n entries of a folder, or all if n is 0.
func names(root *os.Root, name string, n int) ([]string, error) {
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
