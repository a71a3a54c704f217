package server

import (
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"

	"github.com/weirflow/weir/internal/encryption"
)

// spool keeps an uploaded backup on disk. Its file has no name, so the system frees it even if the process is killed.
// It is encrypted under a key that is stored nowhere, since the backup may hold Secrets in clear.
type spool struct {
	file *os.File
	keys encryption.Keyring
	out  io.WriteCloser
	size int64
	// err is the first failure to write.
	err error
}

// newSpool makes a spool in dir, or in the system's temporary folder if dir is empty. It must be discarded.
func newSpool(dir string) (*spool, error) {
	file, err := os.CreateTemp(dir, "weir-restore-*")
	if err != nil {
		return nil, err
	}
	s := &spool{file: file, keys: encryption.NewKeyring([]byte(rand.Text()))}
	err = os.Remove(file.Name())
	if err == nil {
		s.out, err = s.keys.Encrypt(file)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *spool) Write(data []byte) (n int, _ error) {
	if s.err == nil {
		n, s.err = s.out.Write(data)
		s.size += int64(n)
	}
	return n, s.err
}

// finish ends the writing, and returns its first failure.
func (s *spool) finish() error {
	if s.err == nil {
		s.err = s.out.Close()
	}
	return s.err
}

// open reads a finished spool from its start.
func (s *spool) open() (io.Reader, error) {
	return s.keys.Decrypt(io.NewSectionReader(s.file, 0, math.MaxInt64))
}

func (s *spool) discard() { _ = s.file.Close() } // Nothing in it is needed any more.
