package move

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs/limits"
)

// The stream is a series of frames, each a length and msgpack. An item is a head and, if it has a folder, that folder's entry.
// A file's entry is followed by its bytes, and a folder's by the entries in it and then an empty one. An empty head ends the stream.
//
// Unlike a tarball it has no paths. An entry is one name, which is made anew in a folder that the receiver has just made itself,
// so no link in a claim is ever followed.

// head announces an item. With neither a folder nor a record, the item has gone since it was listed.
type head struct {
	Area      area
	Name      string
	HasFolder bool
	Record    *inventory.Entry
}

// entry is a folder, a file or a link. Target is what a symbolic link says, or the path in the item of an earlier name of the same file.
type entry struct {
	Name     string
	Mode     fs.FileMode
	UID, GID int
	Seconds  int64
	Nanos    int64
	Size     int64
	Target   string
}

const (
	// frameBytes leaves room for the longest path.
	frameBytes  = 128 << 10
	bufferBytes = 128 << 10
)

// treeWriter writes the stream.
type treeWriter struct {
	out     io.Writer
	encoder *codec.Encoder
	frame   []byte
	buffer  []byte
	// links has the first path of each file of the present item that has several names.
	links      map[[2]uint64]string
	uids, gids idMap
}

func newTreeWriter(out io.Writer) *treeWriter {
	w := &treeWriter{out: out, buffer: make([]byte, bufferBytes), links: map[[2]uint64]string{}}
	w.encoder = codec.NewEncoderBytes(&w.frame, msgpack.Lenient)
	return w
}

func writeFrame[T head | entry](w *treeWriter, value *T) error {
	w.frame = w.frame[:0]
	w.encoder.ResetBytes(&w.frame)
	if err := w.encoder.Encode(value); err != nil {
		return err
	}
	if _, err := w.out.Write(binary.AppendUvarint(w.buffer[:0], uint64(len(w.frame)))); err != nil {
		return err
	}
	_, err := w.out.Write(w.frame)
	return err
}

func (w *treeWriter) describe(info fs.FileInfo) *entry {
	stat := info.Sys().(*syscall.Stat_t)
	return &entry{
		Name: info.Name(), Mode: info.Mode(), UID: w.uids.toStream(stat.Uid), GID: w.gids.toStream(stat.Gid),
		Seconds: info.ModTime().Unix(), Nanos: int64(info.ModTime().Nanosecond()),
	}
}

// writeItem writes the item that is the folder at a path. If that is missing, it writes only the head.
func (w *treeWriter) writeItem(i item, at string) error {
	clear(w.links)
	top, err := os.OpenRoot(at)
	if errors.Is(err, fs.ErrNotExist) {
		return writeFrame(w, &head{Area: i.Area, Name: i.Name})
	} else if err != nil {
		return err
	}
	defer top.Close()
	if err := writeFrame(w, &head{Area: i.Area, Name: i.Name, HasFolder: true}); err != nil {
		return err
	}
	return w.writeFolder(top, i.Name, ".", 0)
}

// writeFolder writes a folder and all in it. at is its path in the item.
func (w *treeWriter) writeFolder(dir *os.Root, name, at string, depth int) error {
	if err := limits.MoveDepth.Check("the nesting of its folders", depth); err != nil {
		return err
	}
	folder, err := dir.Open(".")
	if err != nil {
		return located(at, err)
	}
	info, statErr := folder.Stat()
	names, err := folder.Readdirnames(0)
	if err := cmp.Or(statErr, ignoreMissing(err), folder.Close()); err != nil {
		return located(at, err)
	}
	e := w.describe(info)
	e.Name = name
	if err := writeFrame(w, e); err != nil {
		return err
	}
	for _, name := range names {
		if err := w.writeEntry(dir, name, path.Join(at, name), depth); err != nil {
			return err
		}
	}
	return writeFrame(w, &entry{})
}

// writeEntry leaves out sockets, FIFOs and devices, which have no content, and a file that the disk budget has just evicted.
func (w *treeWriter) writeEntry(dir *os.Root, name, at string, depth int) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return located(at, ignoreMissing(err))
	}
	e := w.describe(info)
	switch info.Mode().Type() {
	case fs.ModeDir:
		below, err := dir.OpenRoot(name)
		if err != nil {
			return located(at, err)
		}
		defer below.Close()
		return w.writeFolder(below, name, at, depth+1)
	case fs.ModeSymlink:
		if e.Target, err = dir.Readlink(name); err != nil {
			return located(at, err)
		}
		return writeFrame(w, e)
	case 0:
		return located(at, w.writeFile(dir, at, e, info))
	default:
		return nil
	}
}

func (w *treeWriter) writeFile(dir *os.Root, at string, e *entry, info fs.FileInfo) error {
	if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 {
		identity := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS.
		e.Target = w.links[identity]
		if e.Target != "" {
			return writeFrame(w, e)
		}
		w.links[identity] = at
	}
	file, err := driver.OnlyRegular(dir.OpenFile(e.Name, driver.OutputFlags, 0))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	e.Size = info.Size()
	if err := writeFrame(w, e); err != nil {
		return err
	}
	n, err := io.CopyBuffer(w.out, io.LimitReader(file, e.Size), w.buffer)
	if err == nil && n < e.Size {
		return errors.New("it shrank while it was read")
	}
	return err
}

// located adds to an error, if there is one, the path in the item that it is about.
func located(at string, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fs.PathError](err); ok {
		err = known.Err
	}
	return fmt.Errorf("%.300q: %w", at, err)
}

// treeReader reads the stream.
type treeReader struct {
	in      *bufio.Reader
	decoder *codec.Decoder
	buffer  []byte
	// top is the present item's folder, and isClaim says whether that may have more than plain files.
	top        *os.Root
	isClaim    bool
	uids, gids idMap
}

func newTreeReader(in *bufio.Reader) *treeReader {
	return &treeReader{in: in, decoder: codec.NewDecoderBytes(nil, msgpack.Lenient), buffer: make([]byte, max(frameBytes, bufferBytes))}
}

func readFrame[T head | entry](r *treeReader) (*T, error) {
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return nil, err
	}
	if size > frameBytes {
		return nil, fmt.Errorf("the stream has a frame of %d bytes", size)
	}
	if _, err := io.ReadFull(r.in, r.buffer[:size]); err != nil {
		return nil, err
	}
	value := new(T)
	r.decoder.ResetBytes(r.buffer[:size])
	return value, r.decoder.Decode(value)
}

// readItem makes an item's folder in a parent.
func (r *treeReader) readItem(i item, parent *os.Root) error {
	e, err := readFrame[entry](r)
	if err != nil {
		return err
	}
	e.Name, r.isClaim = i.Name, i.Area == areaClaims
	return r.readFolder(parent, e, ".", 0)
}

// readFolder makes a folder and all in it. The folder gets its own mode last, since that may forbid writing.
func (r *treeReader) readFolder(parent *os.Root, folder *entry, at string, depth int) error {
	if err := limits.MoveDepth.Check("the nesting of its folders", depth); err != nil {
		return err
	}
	if err := parent.Mkdir(folder.Name, 0o700); err != nil {
		return located(at, err)
	}
	dir, err := parent.OpenRoot(folder.Name)
	if err != nil {
		return located(at, err)
	}
	defer dir.Close()
	if depth == 0 {
		r.top = dir
	}
	self, err := dir.Open(".")
	if err != nil {
		return located(at, err)
	}
	defer self.Close()
	for {
		e, err := readFrame[entry](r)
		if err != nil {
			return err
		}
		if e.Name == "" {
			return located(at, cmp.Or(r.setAccess(self, folder), syncFile(self), parent.Chtimes(folder.Name, folder.time(), folder.time())))
		}
		if err := r.readEntry(dir, self, e, path.Join(at, e.Name), depth); err != nil {
			return err
		}
	}
}

// readEntry makes an entry in a folder, which is open both as dir and as self.
func (r *treeReader) readEntry(dir *os.Root, self *os.File, e *entry, at string, depth int) (err error) {
	switch kind := e.Mode.Type(); {
	case e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/"):
		return fmt.Errorf("the stream has an entry named %.300q", e.Name)
	case kind == 0 && e.Target == "":
		err = r.readFile(dir, e)
	case kind == 0:
		err = r.top.Link(e.Target, at)
	case kind == fs.ModeDir && r.isClaim:
		return r.readFolder(dir, e, at, depth+1)
	case kind == fs.ModeSymlink && r.isClaim:
		if err := dir.Symlink(e.Target, e.Name); err != nil {
			return located(at, err)
		}
		uid, gid, _ := r.owners(e)
		_ = dir.Lchown(e.Name, uid, gid) // As in setAccess, not every node may.
	default:
		err = fmt.Errorf("it has the mode %s, which has no place there", e.Mode)
	}
	if err != nil {
		return located(at, err)
	}
	modified, err := unix.TimeToTimespec(e.time())
	return located(at, cmp.Or(err, unix.UtimesNanoAt(int(self.Fd()), e.Name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)))
}

func (e *entry) time() time.Time { return time.Unix(e.Seconds, e.Nanos) }

var zeros = make([]byte, bufferBytes)

// readFile leaves a hole for each long run of zeros, so that a sparse file takes no more room than it did.
func (r *treeReader) readFile(dir *os.Root, e *entry) (err error) {
	file, err := dir.OpenFile(e.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	for offset := int64(0); offset < e.Size; offset += bufferBytes {
		part := r.buffer[:min(e.Size-offset, bufferBytes)]
		if _, err := io.ReadFull(r.in, part); err != nil {
			return err
		}
		if isLast := offset+bufferBytes >= e.Size; !isLast && bytes.Equal(part, zeros) {
			continue
		}
		if _, err := file.WriteAt(part, offset); err != nil {
			return err
		}
	}
	return cmp.Or(r.setAccess(file, e), syncFile(file))
}

// setAccess gives a file of a claim its owners and its mode. All else stays private to this node's user.
// A file that cannot have its owners, as on a node with a single ID, must not run with the rights of this node's user instead.
func (r *treeReader) setAccess(file *os.File, e *entry) error {
	if !r.isClaim {
		return nil
	}
	mode := e.Mode
	uid, gid, areSame := r.owners(e)
	if err := file.Chown(uid, gid); (err != nil || !areSame) && mode.IsRegular() {
		mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	return file.Chmod(mode)
}

func (r *treeReader) owners(e *entry) (uid, gid int, areSame bool) {
	uid, sameUser := r.uids.fromStream(e.UID)
	gid, sameGroup := r.gids.fromStream(e.GID)
	return uid, gid, sameUser && sameGroup
}
