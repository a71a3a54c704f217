package layer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/go-archive"
	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs/limits"
)

const (
	tarBlock  = 512
	diskBlock = 4096
	// folderMemory is about what the unpacker keeps of each folder besides its name.
	folderMemory = 512
)

// filter is the tarball that the unpacker sees: owners are mapped, and what must not be unpacked as it is has been taken out.
// It reads an entry only when the unpacker asks for it, so all earlier ones are on disk by then.
type filter struct {
	*Layer
	root    *os.Root
	entries *tar.Reader
	tally   *Tally
	// devices has the paths of the devices that were left out.
	devices map[string]bool
	// head is sent first, and then left bytes of the entry. The padding goes before the next head.
	head          bytes.Buffer
	left, padding int64
}

func newFilter(l *Layer, root *os.Root, tarball io.Reader, tally *Tally) *filter {
	return &filter{Layer: l, root: root, entries: tar.NewReader(tarball), tally: tally, devices: map[string]bool{}}
}

func (f *filter) Read(p []byte) (int, error) {
	if f.head.Len() == 0 && f.left == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	if f.head.Len() > 0 {
		return f.head.Read(p)
	}
	n, err := f.entries.Read(p)
	f.left -= int64(n)
	if f.left == 0 {
		return n, nil
	}
	return n, err
}

func (f *filter) next() error {
	if f.padding > 0 {
		f.head.Write(make([]byte, f.padding))
		f.padding = 0
		return nil
	}
	for {
		given, err := f.entries.Next()
		if err != nil {
			return err
		}
		h, err := f.rewrite(given)
		if err == nil && h != nil {
			f.left, f.padding = h.Size, -h.Size&(tarBlock-1)
			err = tar.NewWriter(&f.head).WriteHeader(h)
		}
		if err != nil {
			return fmt.Errorf("the entry %.300q: %w", given.Name, err)
		}
		if h != nil {
			return nil
		}
	}
}

// rewrite returns the header to unpack in place of the given one, or nil for none.
func (f *filter) rewrite(given *tar.Header) (*tar.Header, error) {
	if given.Typeflag == tar.TypeXGlobalHeader {
		return nil, nil
	}
	name, err := f.localPath(given.Name)
	if err != nil {
		return nil, err
	}
	if err := f.count(name, given); err != nil || name == "." {
		return nil, err
	}
	parent, base := path.Dir(name), path.Base(name)
	hidden, isWhiteout := strings.CutPrefix(base, archive.WhiteoutPrefix)
	delete(f.borrowed, name)
	delete(f.devices, name)
	h := &tar.Header{Typeflag: given.Typeflag, Name: name, Mode: given.Mode & 0o7777, ModTime: given.ModTime, Format: tar.FormatPAX}
	switch {
	case base == archive.WhiteoutOpaqueDir:
		f.emptied = append(f.emptied, parent)
		return nil, nil
	case strings.HasPrefix(name, archive.WhiteoutMetaPrefix): // These are the private files of AUFS.
		return nil, nil
	case isWhiteout && (hidden == "" || hidden == "." || hidden == ".."):
		return nil, errors.New("it is a whiteout of nothing")
	case isWhiteout:
		f.removed = append(f.removed, path.Join(parent, hidden))
		return nil, nil
	}
	switch given.Typeflag {
	case tar.TypeChar, tar.TypeBlock:
		f.skipDevice(name)
		return nil, nil
	case tar.TypeLink:
		return f.link(h, given.Linkname)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		h.Typeflag, h.Size = tar.TypeReg, given.Size
	case tar.TypeSymlink:
		h.Linkname = given.Linkname
	case tar.TypeDir:
		f.listed[name] = true
	case tar.TypeFifo:
	default:
		return nil, fmt.Errorf("it has the unknown type %q", given.Typeflag)
	}
	var hasUser, hasGroup bool
	h.Uid, hasUser = mapID(f.ids.UIDMaps, given.Uid)
	h.Gid, hasGroup = mapID(f.ids.GIDMaps, given.Gid)
	// A program that was meant to run as another user must not run as root instead.
	if !hasUser {
		h.Mode &^= unix.S_ISUID
	}
	if !hasGroup && h.Typeflag != tar.TypeDir {
		h.Mode &^= unix.S_ISGID
	}
	if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeDir {
		h.PAXRecords = f.attributes(given.PAXRecords)
	}
	return h, nil
}

// skipDevice notes a device. It is never made, but it still replaces what was there.
func (f *filter) skipDevice(name string) {
	f.removed, f.devices[name] = append(f.removed, name), true
}

// count tallies an entry, and the folders above it that are new.
func (f *filter) count(name string, h *tar.Header) error {
	var implied int64
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, known := f.listed[dir]; known {
			break
		}
		f.listed[dir] = false
		implied++
	}
	folders, content := implied, h.Size
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
	case tar.TypeDir:
		folders, content = folders+1, 0
	default: // No content follows, and the header may claim any size, even a negative one.
		content = 0
	}
	size := max(content, (content+diskBlock-1)/diskBlock*diskBlock+folders*diskBlock) // The sum may overflow.
	f.Size += size
	nameBytes := len(h.Name) + len(h.Linkname)
	for key, value := range h.PAXRecords {
		if strings.HasPrefix(key, xattrPrefix) {
			nameBytes += len(key) + len(value)
		}
	}
	return f.tally.add(size, 1+implied, int64(nameBytes)+folders*folderMemory)
}

// link completes the header of a hard link, or notes it for later if its target is not in this layer.
func (f *filter) link(h *tar.Header, target string) (_ *tar.Header, err error) {
	h.Linkname, err = f.localPath(target)
	if err != nil || h.Linkname == h.Name {
		return nil, err
	}
	if f.devices[h.Linkname] {
		f.skipDevice(h.Name)
		return nil, nil
	}
	info, err := f.root.Lstat(h.Linkname)
	if errors.Is(err, fs.ErrNotExist) {
		f.borrowed[h.Name] = cmp.Or(f.borrowed[h.Linkname], h.Linkname)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The unpacker applies a link's header to the file, so it has to say what the file already has.
	stat := info.Sys().(*syscall.Stat_t)
	h.Uid, h.Gid, h.Mode, h.ModTime = int(stat.Uid), int(stat.Gid), int64(stat.Mode&0o7777), info.ModTime()
	h.PAXRecords = f.attributes(map[string]string{xattrPrefix + capabilities: getAttribute(filepath.Join(f.dir, h.Linkname), capabilities)})
	return h, nil
}

// localPath makes a path of a tarball relative to its root.
func (f *filter) localPath(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if len(f.dir)+1+len(clean) >= unix.PathMax {
		return "", syscall.ENAMETOOLONG
	}
	if !filepath.IsLocal(clean) {
		return "", errors.New("it leads out of the image")
	}
	// The name may be a part of a large header, all of which it would keep in memory.
	return strings.Clone(clean), limits.ImagePathDepth.Check("its depth", strings.Count(clean, "/")+1)
}

// mapID returns what a container's ID is to this process. One that is not mapped becomes the container's root.
func mapID(ranges []user.IDMap, id int) (_ int, isMapped bool) {
	if len(ranges) == 0 && id >= 0 && id < 1<<32-1 {
		return id, true
	}
	root := 0
	for _, r := range ranges {
		if offset := int64(id) - r.ID; offset >= 0 && offset < r.Count {
			return int(r.ParentID + offset), true
		}
		if r.ID == 0 {
			root = int(r.ParentID)
		}
	}
	return root, false
}
