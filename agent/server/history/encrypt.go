package history

import (
	"errors"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirflow/weir/internal/encryption"
)

// With a key, every file of a store is encrypted as a whole, keys and all. Pebble compresses and checksums inside that.

// encryptedFS writes with the keyring's first key, and reads with any.
// It serves only the calls that Pebble makes without a write-ahead log: it writes each file once, from start to end.
type encryptedFS struct {
	vfs.FS
	keys encryption.Keyring
}

func (fs encryptedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	head, cipher := fs.keys.NewFile()
	if _, err := file.Write(head); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &encryptedFile{File: file, cipher: cipher}, nil
}

func (fs encryptedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if err != nil {
		return nil, err
	}
	head := make([]byte, encryption.FileHeadBytes)
	if _, err := io.ReadFull(file, head); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	cipher, err := fs.keys.OpenFile(head)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &encryptedFile{File: file, cipher: cipher}, nil
}

func (fs encryptedFS) Stat(name string) (vfs.FileInfo, error) { return withoutHead(fs.FS.Stat(name)) }

type encryptedFile struct {
	vfs.File
	cipher encryption.FileCipher
	// offset is that of the next Read or Write.
	offset int64
}

func (f *encryptedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.cipher.XORAt(p[:n], f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *encryptedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset+encryption.FileHeadBytes)
	f.cipher.XORAt(p[:n], offset)
	return n, err
}

// Write changes p, which vfs.File allows.
func (f *encryptedFile) Write(p []byte) (int, error) {
	f.cipher.XORAt(p, f.offset)
	n, err := f.File.Write(p)
	f.offset += int64(n)
	return n, err
}

func (*encryptedFile) WriteAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

func (f *encryptedFile) Stat() (vfs.FileInfo, error) { return withoutHead(f.File.Stat()) }

type contentInfo struct{ vfs.FileInfo }

func (i contentInfo) Size() int64 { return i.FileInfo.Size() - encryption.FileHeadBytes }

func withoutHead(info vfs.FileInfo, err error) (vfs.FileInfo, error) { return contentInfo{info}, err }

// keyOfFile returns the ID of the key that a file is encrypted with, or "".
func keyOfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, encryption.FileHeadBytes))
	return encryption.KeyOfFile(head), err
}
