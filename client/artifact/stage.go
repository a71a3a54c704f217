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

// stage is a private folder in which an artifact is put together. It lies on the file system of the destination,
// so that the result gets there by a rename.
type stage struct {
	// root is the destination if that is a folder already, and otherwise its parent. dir, the stage itself, and dest are names in root.
	root      *os.Root
	dir, dest string
	tally     tally
	// trees is how many numbered folders writeTree has made in dir.
	trees int
}

// withStage calls use with a new stage for the destination name in parent, and removes the stage afterwards.
func withStage(parent *os.Root, name string, use func(*stage) error) (err error) {
	s := &stage{dir: ".weir-" + rand.Text(), dest: name, tally: tally{sizeName: unpackedSize}}
	rootName := "."
	if info, err := parent.Lstat(name); err == nil && info.IsDir() {
		rootName, s.dest = name, "."
	}
	if s.root, err = parent.OpenRoot(rootName); err != nil {
		return err
	}
	defer s.root.Close()
	if err := s.root.Mkdir(s.dir, 0o700); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.remove()) }()
	return use(s)
}

// remove takes the slower way only if the artifact has a folder that denies access.
func (s *stage) remove() error {
	err := s.root.RemoveAll(s.dir)
	if errors.Is(err, fs.ErrPermission) {
		return driver.RemoveAll(filepath.Join(s.root.Name(), s.dir))
	}
	return err
}

// writeTree makes a new folder in the stage, has fill write its entries, and returns its name.
// If fill fails, what it wrote is removed and not counted, so that another try has the same room.
func (s *stage) writeTree(fill func(*tree) error) (string, error) {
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
	t := &tree{root: root, tally: &s.tally}
	defer t.close()
	before := s.tally
	if err := fill(t); err != nil {
		s.tally = before
		_ = s.root.RemoveAll(name) // Whatever stays goes with the stage.
		return "", err
	}
	return name, nil
}

// soleEntry returns the name of a folder's only entry, or of the folder itself if it has more or none.
func (s *stage) soleEntry(name string) (string, error) {
	found, err := listNames(s.root, name, 2)
	if err != nil || len(found) != 1 {
		return name, err
	}
	return path.Join(name, found[0]), nil
}

// permissions are an input's mode and recurseMode. The zero value changes no mode.
type permissions struct {
	mode    *int32
	recurse bool
}

func (p permissions) forEntries() permissions {
	if p.recurse {
		return p
	}
	return permissions{}
}

// move renames a file or a folder. It merges a folder into one that is already there, and replaces a file or a link.
func (s *stage) move(from, to string, p permissions) error {
	source, err := s.root.Lstat(from)
	if err != nil {
		return err
	}
	target, err := s.root.Lstat(to)
	switch exists := err == nil; {
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return err
	case exists && target.IsDir() && source.IsDir():
		return s.merge(from, to, p)
	case exists && target.IsDir():
		return fmt.Errorf("a folder is in the way of the file %.200q", path.Base(filepath.Join(s.root.Name(), to)))
	case exists && source.IsDir():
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

// merge moves the entries of one folder into another.
func (s *stage) merge(from, to string, p permissions) error {
	entries, err := listNames(s.root, from, 0)
	if err != nil {
		return err
	}
	for _, name := range entries {
		if err := s.move(path.Join(from, name), path.Join(to, name), p.forEntries()); err != nil {
			return err
		}
	}
	return s.chmod(to, permissions{mode: p.mode})
}

// chmod changes a folder after its entries, since the new mode may deny access to them.
func (s *stage) chmod(name string, p permissions) error {
	if p.mode == nil {
		return nil
	}
	info, err := s.root.Lstat(name)
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	if info.IsDir() && p.recurse {
		entries, err := listNames(s.root, name, 0)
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

// deliver moves the finished artifact to the destination. It refuses a link, which whoever mounts the destination would follow.
func (s *stage) deliver(from string, p permissions) error {
	if info, err := s.root.Lstat(from); err == nil && info.Mode().Type() == fs.ModeSymlink {
		return errors.New("it is only a link, not a file or a folder")
	}
	return s.move(from, s.dest, p)
}

// UnpackAt puts a plain tarball at dest, whose parent exists: its only top entry, or else a folder of them all.
// It merges into a folder that is already there. It changes nothing unless it could read the whole tarball.
func UnpackAt(tarball io.Reader, dest string) (err error) {
	if dest, err = filepath.Abs(dest); err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(dest))
	if err != nil {
		return err
	}
	defer parent.Close()
	return withStage(parent, filepath.Base(dest), func(s *stage) error {
		name, err := s.writeTree(func(t *tree) error { return t.untar(tarball, "") })
		if err == nil {
			name, err = s.soleEntry(name)
		}
		if err != nil {
			return err
		}
		return s.deliver(name, permissions{})
	})
}
