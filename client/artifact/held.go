package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (s *Store) shelf(id structs.AllocationID, kept bool) string {
	if kept {
		return filepath.Join(s.dir, "kept", id.String())
	}
	return filepath.Join(s.dir, "held", id.String())
}

// heldFile is named by a hash, so that no name can lead elsewhere, be too long, or differ from another only by case.
func (s *Store) heldFile(held *structs.Held, kept bool) string {
	sum := sha256.Sum256([]byte(held.Name))
	return filepath.Join(s.shelf(held.Allocation, kept), hex.EncodeToString(sum[:16]))
}

// openHeld fails with fs.ErrNotExist unless this node has the artifact.
func (s *Store) openHeld(held *structs.Held) (*os.File, error) {
	file, err := os.Open(s.heldFile(held, held.Kept))
	if errors.Is(err, fs.ErrNotExist) {
		return os.Open(s.heldFile(held, !held.Kept))
	}
	return file, err
}

func gone(held *structs.Held) error {
	return msg.Errorf(msg.CodeNotFound, "node %s no longer has the artifact %q of allocation %s", held.Node, held.Name, held.Allocation)
}

// damaged adds to a fault of a held artifact's bytes where they are, and what to do.
func (s *Store) damaged(held *structs.Held, fault error) error {
	file := strings.TrimPrefix(s.heldFile(held, held.Kept), filepath.Dir(s.dir)+"/")
	return fmt.Errorf("%w; it is the file %s of node %s, and the step that made it must run again", fault, file, held.Node)
}

// hold keeps what write writes. Until that is whole it lies where Forget finds it, should this process die.
func (s *Store) hold(held *structs.Held, write func(io.Writer) error) (err error) {
	scratch, final := s.shelf(held.Allocation, false), s.heldFile(held, held.Kept)
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(scratch, "part-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _, _ = file.Close(), os.Remove(file.Name()), os.Remove(final) // the first error says more
		}
	}()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close(), os.MkdirAll(filepath.Dir(final), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), final); err != nil {
		return err
	}
	// Any of the folders on the way may be new.
	for dir := filepath.Dir(final); ; dir = filepath.Dir(dir) {
		if err := syncFolder(dir); err != nil || dir == filepath.Dir(s.dir) {
			return err
		}
	}
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

func (s *Store) deleteHeld(held *structs.Held) error {
	for _, kept := range []bool{false, true} {
		if err := os.Remove(s.heldFile(held, kept)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_ = syscall.Rmdir(s.shelf(held.Allocation, kept)) // it stays while it has others
	}
	return nil
}

// Forget removes what the node holds for an allocation, except what is Kept.
func (s *Store) Forget(id structs.AllocationID) error { return os.RemoveAll(s.shelf(id, false)) }
