package artifact

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/client/driver"
)

// stage is a private folder on the file system of a destination, from which things get there by renaming.
type stage struct {
	// root is the destination if that is a folder already, and else its parent. dir and dest are names in it.
	root      *os.Root
	dir, dest string
	budget    budget
	trees     int
}

func newStage(parent *os.Root, name string) (_ *stage, err error) {
	s, top := &stage{dir: ".weir-" + rand.Text(), dest: name}, "."
	if info, err := parent.Lstat(name); err == nil && info.IsDir() {
		s.dest, top = ".", name
	}
	s.root, err = parent.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	if err := s.root.Mkdir(s.dir, 0o700); err != nil {
		return nil, errors.Join(err, s.root.Close())
	}
	return s, nil
}

func (s *stage) close() error {
	err := s.root.RemoveAll(s.dir)
	if errors.Is(err, fs.ErrPermission) {
		err = driver.RemoveAll(filepath.Join(s.root.Name(), s.dir))
	}
	return errors.Join(err, s.root.Close())
}

// grow has fill write a new tree, and returns the name of that.
func (s *stage) grow(fill func(*tree) error) (string, error) {
	s.trees++
	name := path.Join(s.dir, strconv.Itoa(s.trees))
	if err := makeFolder(s.root, name); err != nil {
		return "", err
	}
	root, err := s.root.OpenRoot(name)
	if err != nil {
		return "", err
	}
	defer root.Close()
	t := &tree{root: root, budget: &s.budget}
	defer t.close()
	return name, fill(t)
}

// top returns a tree's only entry, or the tree itself if it has more or none.
func (s *stage) top(name string) (string, error) {
	found, err := names(s.root, name, 2)
	if err != nil || len(found) != 1 {
		return name, err
	}
	return path.Join(name, found[0]), nil
}

// permissions are those that an input asks for. The zero value leaves them alone.
type permissions struct {
	mode    *int32
	recurse bool
}

func (p permissions) below() permissions {
	if p.recurse {
		return p
	}
	return permissions{}
}

// move renames from to to, or merges it into a folder that is there. A file or a link that is there is replaced.
func (s *stage) move(from, to string, p permissions) error {
	source, err := s.root.Lstat(from)
	if err != nil {
		return err
	}
	switch target, err := s.root.Lstat(to); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case target.IsDir() && source.IsDir():
		return s.merge(from, to, p)
	case target.IsDir():
		return fmt.Errorf("a folder is in the way of the file %.200q", path.Base(filepath.Join(s.root.Name(), to)))
	case source.IsDir():
		if err := s.root.Remove(to); err != nil {
			return err
		}
	}
	if err := s.root.Rename(from, to); err != nil {
		// Another task may just have put the same folder in a volume that both use.
		if source.IsDir() && errors.Is(err, fs.ErrExist) {
			return s.merge(from, to, p)
		}
		return err
	}
	return s.chmod(to, p)
}

func (s *stage) merge(from, to string, p permissions) error {
	entries, err := names(s.root, from, 0)
	if err != nil {
		return err
	}
	for _, name := range entries {
		if err := s.move(path.Join(from, name), path.Join(to, name), p.below()); err != nil {
			return err
		}
	}
	return s.chmod(to, permissions{mode: p.mode})
}

// chmod does a folder last, since the mode may close it.
func (s *stage) chmod(name string, p permissions) error {
	if p.mode == nil {
		return nil
	}
	info, err := s.root.Lstat(name)
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	if info.IsDir() && p.recurse {
		entries, err := names(s.root, name, 0)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := s.chmod(path.Join(name, entry), p); err != nil {
				return err
			}
		}
	}
	return s.root.Chmod(name, fs.FileMode(*p.mode).Perm())
}

// deliver moves something to the destination. That must not become a link, which whoever mounts it would follow.
func (s *stage) deliver(from string, p permissions) error {
	if info, err := s.root.Lstat(from); err == nil && info.Mode().Type() == fs.ModeSymlink {
		return errors.New("it is only a link, not a file or a folder")
	}
	return s.move(from, s.dest, p)
}

// UnpackAt puts a plain tarball at dest, whose parent exists: its only top entry, or else a folder of them all.
// A folder that is there is merged into. It reads the tarball to its end, and changes nothing unless that goes well.
func UnpackAt(tarball io.Reader, dest string) (err error) {
	dest, err = filepath.Abs(dest)
	if err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(dest))
	if err != nil {
		return err
	}
	defer parent.Close()
	s, err := newStage(parent, filepath.Base(dest))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	name, err := s.grow(func(t *tree) error { return t.untar(tarball, "") })
	if err == nil {
		name, err = s.top(name)
	}
	if err != nil {
		return err
	}
	return s.deliver(name, permissions{})
}
