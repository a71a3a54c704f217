package layer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/moby/sys/user"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

type entries = imagetest.Layer

var dir, symlink, hardLink = imagetest.Dir, imagetest.Symlink, imagetest.HardLink

func file(name string) imagetest.Entry { return imagetest.File(name, 0o644, name) }

func special(kind byte, name string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: kind, Name: name, Mode: 0o666, Devmajor: 1, Devminor: 3}}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mapping(uid, gid int, more ...user.IDMap) user.IdentityMapping {
	return user.IdentityMapping{
		UIDMaps: append([]user.IDMap{{ParentID: int64(uid), Count: 1}}, more...),
		GIDMaps: append([]user.IDMap{{ParentID: int64(gid), Count: 1}}, more...),
	}
}

func ownIDs() user.IdentityMapping { return mapping(os.Geteuid(), os.Getegid()) }

func layerOf(tarball []byte) manifest.Layer {
	sum := digest.FromBytes(tarball)
	return manifest.Layer{Descriptor: ocispec.Descriptor{Digest: sum, Size: int64(len(tarball))}, DiffID: sum}
}

// stack unpacks tarballs below root, and returns their folders with the top one first.
func stack(t *testing.T, root string, ids user.IdentityMapping, tarballs ...[]byte) (dirs []string, _ error) {
	for i, tarball := range tarballs {
		dir := filepath.Join(root, fmt.Sprint(i))
		l, err := Unpack(t.Context(), dir, bytes.NewReader(tarball), layerOf(tarball), ids, &Tally{})
		if err == nil {
			err = l.Stack(t.Context(), dirs)
		}
		if err != nil {
			return nil, err
		}
		dirs = append([]string{dir}, dirs...)
	}
	return dirs, nil
}

func unpack(t *testing.T, ids user.IdentityMapping, layers ...entries) []string {
	t.Helper()
	var tarballs [][]byte
	for _, l := range layers {
		tarballs = append(tarballs, l.Tar(t))
	}
	dirs, err := stack(t, t.TempDir(), ids, tarballs...)
	check(t, err)
	return dirs
}

// listing has each path, with the content of a file or the target of a link if that is not just the path.
func listing(t *testing.T, root string) (lines []string) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		detail, _ := os.Readlink(filepath.Join(root, name))
		if entry.Type().IsRegular() {
			content, err := os.ReadFile(filepath.Join(root, name))
			check(t, err)
			detail = string(content)
		}
		if detail != "" && detail != name {
			name += "=" + detail
		}
		lines = append(lines, name)
		return nil
	}))
	return lines
}

func TestAnOverlayShowsWhatTheLayersMean(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	modes := map[string]user.IdentityMapping{",userxattr": ownIDs()}
	if unix.Setxattr(t.TempDir(), "trusted.test", nil, 0) == nil {
		modes[""] = user.IdentityMapping{}
	}
	base := entries{dir("d", 0o755), file("d/a"), file("d/sub/b"), file("top")}
	steering := dir("d", 0o755).With("user.overlay.opaque", "y", "trusted.overlay.opaque", "y")
	for name, c := range map[string]struct {
		above []entries
		want  string
	}{
		"whiteouts":                     {[]entries{{file("d/.wh.a"), file("d/.wh.sub"), file(".wh.top")}}, "d"},
		"a whiteout of nothing":         {[]entries{{file("new/.wh.x"), file("d/.wh.x")}}, "d d/a d/sub d/sub/b top"},
		"a whiteout spares its layer":   {[]entries{{file("d/sub/c"), file("d/.wh.sub"), file(".wh.top"), file("top")}}, "d d/a d/sub d/sub/c top"},
		"a folder made again":           {[]entries{{file(".wh.d")}, {file("d/c")}}, "d d/c top"},
		"an opaque folder":              {[]entries{{file("d/sub/c"), file("d/.wh..wh..opq"), file("d/.wh.a")}}, "d d/sub d/sub/c top"},
		"an opaque root":                {[]entries{{file(".wh..wh..opq"), file("d/c")}}, "d d/c"},
		"an image cannot steer":         {[]entries{{steering}}, "d d/a d/sub d/sub/b top"},
		"kinds replace each other":      {[]entries{{file("d"), file("top/x")}}, "d top top/x"},
		"a link replaces a folder":      {[]entries{{symlink("d", "/"), file("d/.wh.top"), file("d/.wh..wh..opq")}}, "d=/ top"},
		"the later entry wins":          {[]entries{{file("x"), hardLink("y", "x"), imagetest.File("./x", 0o644, "new"), file(".wh.d")}}, "top x=new y=x"},
		"links to a lower layer":        {[]entries{{hardLink("n/x", "/d/a"), hardLink("y", "n/x"), file(".wh.d")}}, "n n/x=d/a top y=d/a"},
		"devices are not made":          {[]entries{{special(tar.TypeChar, "top"), special(tar.TypeBlock, "disk"), special(tar.TypeFifo, "pipe"), file(".wh.d")}}, "pipe"},
		"a link to a device":            {[]entries{{special(tar.TypeChar, "null"), hardLink("top", "null"), hardLink("x", "top"), file(".wh.d")}}, ""},
		"absolute links stay in a root": {[]entries{{dir("real", 0o755), symlink("link", "/real"), file("link/x"), file(".wh.d")}}, "link=/real real real/x=link/x top"},
	} {
		for option, ids := range modes {
			t.Run(name+option, func(t *testing.T) {
				dirs, merged := unpack(t, ids, append([]entries{base}, c.above...)...), t.TempDir()
				// The subtest's name is in the paths, and may not be in the options.
				t.Chdir(filepath.Dir(dirs[0]))
				for i := range dirs {
					dirs[i] = filepath.Base(dirs[i])
				}
				check(t, unix.Mount("overlay", merged, "overlay", unix.MS_RDONLY, "lowerdir="+strings.Join(dirs, ":")+option))
				defer func() { check(t, unix.Unmount(merged, 0)) }()
				if diff := cmp.Diff(c.want, strings.Join(listing(t, merged), " ")); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func stat(t *testing.T, path string) *syscall.Stat_t {
	t.Helper()
	info, err := os.Lstat(path)
	check(t, err)
	return info.Sys().(*syscall.Stat_t)
}

func TestOwnersAndModesFollowTheMapping(t *testing.T) {
	testenv.NeedsRoot(t)
	program := func(name string) imagetest.Entry { return imagetest.File(name, 0o6755, "") }
	layers := []entries{
		{dir("tmp", 0o1777), dir("home", 0o755), dir("home/ada", 0o2750).OwnedBy(10, 20), dir("gone", 0o700), dir("gone/sub", 0o700), program("low").OwnedBy(10, 20)},
		{file(".wh.gone")},
		{
			file("tmp/x"), file("home/ada/x"), file("gone/sub/x"), program("su"), program("ada").OwnedBy(10, 20), program("far").OwnedBy(70_000, 70_000),
			symlink("link", "su").OwnedBy(10, 20), hardLink("same", "ada"), hardLink("borrowed", "low"),
		},
	}
	for _, c := range []struct {
		ids            user.IdentityMapping
		root, ada, far string
	}{
		{user.IdentityMapping{}, "0:0", "10:20", "70000:70000"},
		{mapping(1000, 1001, user.IDMap{ID: 1, ParentID: 100_000, Count: 65536}), "1000:1001", "100009:100019", "1000:1001"},
		{mapping(1000, 1001), "1000:1001", "1000:1001", "1000:1001"},
	} {
		// A program whose owner is not mapped loses its setuid bits.
		runsAs := func(owner string) string {
			if owner == c.root {
				return owner + " 755"
			}
			return owner + " 6755"
		}
		top := unpack(t, c.ids, layers...)[0]
		for name, want := range map[string]string{
			".": c.root + " 755", "tmp": c.root + " 1777", "home/ada": c.ada + " 2750", "gone": c.root + " 755", "gone/sub": c.root + " 755", "link": c.ada + " 777",
			"su": c.root + " 6755", "ada": runsAs(c.ada), "same": runsAs(c.ada), "borrowed": runsAs(c.ada), "far": runsAs(c.far),
		} {
			s := stat(t, filepath.Join(top, name))
			if got := fmt.Sprintf("%d:%d %o", s.Uid, s.Gid, s.Mode&0o7777); got != want {
				t.Errorf("under %v, %s is %s, want %s", c.ids, name, got, want)
			}
		}
	}
}

func TestTimesAndLinksAreKept(t *testing.T) {
	then := time.Unix(1_500_000_000, 0)
	dated := func(e imagetest.Entry) imagetest.Entry {
		e.ModTime = then
		return e
	}
	dirs := unpack(t, ownIDs(),
		entries{dated(dir("implied", 0o755)), dated(file("d/low")), file("d/gone")},
		entries{dated(dir("d", 0o755)), dated(file("d/a")), hardLink("d/b", "d/a"), hardLink("d/c", "d/low"), file("d/.wh.gone"), dated(symlink("s", "d")), file("implied/x")})
	for _, name := range []string{"d", "d/a", "d/b", "d/c", "s", "implied"} {
		if got := stat(t, filepath.Join(dirs[0], name)).Mtim.Sec; got != then.Unix() {
			t.Errorf("%s has the time %d", name, got)
		}
	}
	if stat(t, dirs[0]+"/d/a").Ino != stat(t, dirs[0]+"/d/b").Ino || stat(t, dirs[0]+"/d/c").Ino != stat(t, dirs[1]+"/d/low").Ino {
		t.Error("a hard link is a copy")
	}
}

func words(values ...uint32) string {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return string(data)
}

func TestExtendedAttributes(t *testing.T) {
	testenv.NeedsRoot(t)
	const netRaw, nobody = 1 << unix.CAP_NET_RAW, 1<<32 - 1
	acl := func(uid uint32) string {
		return words(2, 1|6<<16, nobody, 2|4<<16, uid, 4|4<<16, nobody, 0x10|4<<16, nobody, 0x20|4<<16, nobody)
	}
	layer := entries{
		file("ping").With(capabilities, words(0x03000001, netRaw, 0, 0, 0, 4242), "user.note", "a\x00b", "trusted.note", "x", "user.overlay.redirect", "/etc", "security.selinux", "x"),
		hardLink("ping6", "ping"), file("shared").With("system.posix_acl_access", acl(10)), symlink("link", "shared").With("user.note", "x"),
	}
	for _, c := range []struct {
		ids               user.IdentityMapping
		capabilities, acl string
	}{
		{user.IdentityMapping{}, words(0x02000001, netRaw, 0, 0, 0), acl(10)},
		{mapping(1000, 1000, user.IDMap{ID: 1, ParentID: 100_000, Count: 65536}), words(0x03000001, netRaw, 0, 0, 0, 1000), acl(100_009)},
	} {
		top := unpack(t, c.ids, layer)[0]
		for key, want := range map[string]string{
			"ping " + capabilities: c.capabilities, "ping user.note": "a\x00b", "shared system.posix_acl_access": c.acl,
			"ping trusted.note": "", "ping user.overlay.redirect": "", "shared user.note": "",
		} {
			name, attribute, _ := strings.Cut(key, " ")
			if got := getAttribute(filepath.Join(top, name), attribute); got != want {
				t.Errorf("under %v, %s is %q, want %q", c.ids, key, got, want)
			}
		}
	}
}

// contained unpacks tarballs beside a folder that must not change.
func contained(t *testing.T, tarballs func(outside string) [][]byte) error {
	root := t.TempDir()
	outside := filepath.Join(root, "outside")
	check(t, os.Mkdir(outside, 0o700))
	check(t, os.WriteFile(filepath.Join(outside, "file"), []byte("kept"), 0o600))
	state := func() string {
		folder, file := stat(t, outside), stat(t, outside+"/file")
		return fmt.Sprint(listing(t, outside), folder.Ctim, folder.Mode, file.Ctim, file.Mode, file.Nlink, getAttribute(outside, "user.overlay.opaque"))
	}
	before := state()
	_, err := stack(t, root, ownIDs(), tarballs(outside)...)
	if after := state(); after != before {
		t.Errorf("the folder outside was %s, and is %s", before, after)
	}
	beside, _ := os.ReadDir(root)
	if slices.ContainsFunc(beside, func(e fs.DirEntry) bool { return !slices.Contains([]string{"0", "1", "outside"}, e.Name()) }) {
		t.Errorf("the layers' folder holds %v", beside)
	}
	// An ordinary user could not remove a folder that the tarball has closed.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return err
}

// throughLink tries every kind of entry below the name "out".
var throughLink = entries{
	file("out/new"), file("out/file"), file("out/.wh.file"), file("out/.wh..wh..opq"), dir("out/.", 0o777), hardLink("grab", "out/file"),
	hardLink("out/new", "low"), hardLink("out/new", "own"), symlink("out/file", "x"), special(tar.TypeFifo, "out/pipe"), file("out").With("user.note", "x"),
}

func TestNoEntryEscapes(t *testing.T) {
	for _, entry := range throughLink {
		for _, isAbsolute := range []bool{true, false} {
			for _, isBelow := range []bool{true, false} {
				// Whether the entry is refused or lands inside does not matter.
				_ = contained(t, func(outside string) [][]byte {
					link := symlink("out", "../outside")
					if isAbsolute {
						link = symlink("out", outside)
					}
					if isBelow {
						return [][]byte{entries{file("low"), link}.Tar(t), entries{file("own"), entry}.Tar(t)}
					}
					return [][]byte{entries{file("low"), file("out/file")}.Tar(t), entries{file("own"), link, entry}.Tar(t)}
				})
			}
		}
	}
}

func TestABadEntryIsNamed(t *testing.T) {
	for want, entry := range map[string]imagetest.Entry{
		`"../outside/file": it leads out of the image`: file("../outside/file"),
		`"grab": it leads out of the image`:            hardLink("grab", "a/../../outside/file"),
		`hard link to "absent", which is no file`:      hardLink("grab", "absent"),
		`".wh...": it is a whiteout of nothing`:        file(".wh..."),
		`unknown type 'Z'`:                             special('Z', "odd"),
		"file name too long":                           file(strings.Repeat(strings.Repeat("d", 255)+"/", 16) + "x"),
	} {
		err := contained(t, func(string) [][]byte { return [][]byte{entries{entry}.Tar(t)} })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEndlessPaddingIsBounded(t *testing.T) {
	limittest.Lower(t, &limits.ImageBytes, 1<<20)
	limittest.Edge(t, limits.ImageBytes, 32, func(over int) error {
		_, err := stack(t, t.TempDir(), ownIDs(), make([]byte, 2<<20+over))
		return err
	})
}

func TestTheLimitsOnNames(t *testing.T) {
	try := func(entry imagetest.Entry) error {
		_, err := stack(t, t.TempDir(), ownIDs(), entries{entry}.Tar(t))
		return err
	}
	limittest.Edge(t, limits.ImagePathDepth, 64, func(over int) error {
		return try(file(strings.Repeat("d/", limits.ImagePathDepth.Max-1+over) + "x"))
	})
	limittest.Lower(t, &limits.ImageNameBytes, folderMemory+len("d/.wh.a"))
	limittest.Edge(t, limits.ImageNameBytes, 32, func(over int) error { return try(file("d/.wh.a" + strings.Repeat("b", over))) })
}

func unstacked(t *testing.T, tarball []byte) *Layer {
	l, err := Unpack(t.Context(), filepath.Join(t.TempDir(), "fs"), bytes.NewReader(tarball), layerOf(tarball), ownIDs(), &Tally{})
	check(t, err)
	return l
}

func TestALayerKeepsLittleInMemory(t *testing.T) {
	var layer entries
	comment := map[string]string{"comment": strings.Repeat("c", 1<<19)}
	for i := range 32 {
		folder := dir(fmt.Sprint("földer", i), 0o755) // Such a name goes into the same header as the comment.
		folder.PAXRecords = comment
		layer = append(layer, folder, file(".wh..wh..opq"))
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	l := unstacked(t, layer.Tar(t))
	if kept := heap() - before; kept > 4<<20 {
		t.Errorf("the layer keeps %d bytes", kept)
	}
	check(t, l.Stack(t.Context(), unpack(t, ownIDs(), entries{file("low")})))
	if !slices.Equal(l.removed, []string{"low"}) {
		t.Errorf("an opaque root that recurs removes %q", l.removed)
	}
}

func TestOnlyContentCountsAsSize(t *testing.T) {
	var tarball bytes.Buffer
	w := tar.NewWriter(&tarball)
	for _, h := range []tar.Header{
		{Typeflag: tar.TypeDir, Name: "d", Size: -1 << 40}, {Typeflag: tar.TypeSymlink, Name: "s", Linkname: "d", Size: -1 << 40},
		{Typeflag: tar.TypeLink, Name: "l", Linkname: "s", Size: 1 << 30},
	} {
		h.Format, h.Mode = tar.FormatGNU, 0o755
		check(t, w.WriteHeader(&h))
	}
	if size := unstacked(t, append(tarball.Bytes(), entries{file("f")}.Tar(t)...)).Size; size != 2*diskBlock {
		t.Errorf("a folder and a small file count as %d bytes", size)
	}
}

// Layers that can be read in parts, as eStargz and zstd:chunked are, have many members, and an index that is not content.
func TestALayerMayBeCompressedInPieces(t *testing.T) {
	plain := entries{file("a"), file("b")}.Tar(t)
	encoder, err := zstd.NewWriter(nil)
	check(t, err)
	var zipped bytes.Buffer
	var framed []byte
	for _, piece := range append(slices.Collect(slices.Chunk(plain, 700)), nil) {
		w := gzip.NewWriter(&zipped)
		w.Extra = []byte("SG\x02\x00ab")
		_, err := w.Write(piece)
		check(t, errors.Join(err, w.Close()))
		framed = append(encoder.EncodeAll(piece, framed), "\x50\x2a\x4d\x18\x05\x00\x00\x00index"...)
	}
	for _, blob := range [][]byte{zipped.Bytes(), framed} {
		want, dir := layerOf(blob), filepath.Join(t.TempDir(), "fs")
		want.DiffID = digest.FromBytes(plain)
		_, err := Unpack(t.Context(), dir, bytes.NewReader(blob), want, ownIDs(), &Tally{})
		check(t, err)
		if got := listing(t, dir); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("got %q", got)
		}
	}
}

func FuzzLayersStayInTheirFolders(f *testing.F) {
	link := symlink("out", "../outside")
	for _, entry := range throughLink {
		f.Add(entries{file("low"), link}.Tar(f), entries{file("own"), entry, link, entry}.Tar(f))
	}
	f.Fuzz(func(t *testing.T, lower, upper []byte) {
		limittest.Lower(t, &limits.ImageBytes, 16<<20)
		_ = contained(t, func(string) [][]byte { return [][]byte{lower, upper} })
	})
}
