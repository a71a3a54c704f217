package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

func gzipped(content *bytes.Buffer) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(content.WriteTo(w))
	check(w.Close())
	return packed.String()
}

// zipped takes "file=content".
func zipped(entries ...string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		must(must(w.Create(name)).Write([]byte(content)))
	}
	check(w.Close())
	return packed.String()
}

func headers(all ...*tar.Header) *bytes.Buffer {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, h := range all {
		check(w.WriteHeader(h))
	}
	return &packed
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	if got := must(os.Lstat(path)).Mode() &^ fs.ModeDir; got != want {
		t.Errorf("%s has the mode %v, want %v", path, got, want)
	}
}

func TestOnlyAGzippedTarballIsUnpackedUnasked(t *testing.T) {
	s, tgz := Open(t.TempDir()), gzipped(tarball("./", "./a=1", "./b/c=2"))
	wantLoad(t, s, input(raw(tgz, structs.PackingUnstated)), "in/", "in/a=1", "in/b/", "in/b/c=2")
	wantLoad(t, s, input(raw(gzipped(tarball("top/a=1")), structs.PackingUnstated)), "in/", "in/a=1")
	wantLoad(t, s, input(raw(tgz, structs.PackingNone)), "in="+tgz)
	for _, data := range []string{"", "text", gzipped(bytes.NewBufferString(noise(2000))), tarball("a=1").String(), zipped("a=1")} {
		wantLoad(t, s, input(raw(data, structs.PackingUnstated)), "in="+data)
	}
	wantLoad(t, s, input(raw(zipped("a=1", "b=2"), structs.PackingZip)), "in/", "in/a=1", "in/b=2")
	wantRefusal(t, s, input(raw("text that is not packed", structs.PackingTar)), "not a gzipped tarball")
	wantRefusal(t, s, input(raw(tgz[:len(tgz)-4], structs.PackingTar)), "unexpected EOF")
}

func TestZerosMayFollowAnArchive(t *testing.T) {
	s, plain := Open(t.TempDir()), tarball("a=1", "b=2").String()
	member := func(text string) string { return gzipped(bytes.NewBufferString(text)) }
	for _, tgz := range []string{member(plain), member(plain[:700]) + member("") + member(plain[700:])} {
		// Fewer than ten bytes are less than a gzip header, and bsdtar's block has 10,240.
		for _, zeros := range []int{0, 1, 9, 10, 10240 - len(tgz), 2 * bufferBytes} {
			padded := tgz + strings.Repeat("\x00", zeros)
			wantLoad(t, s, input(raw(padded, structs.PackingUnstated)), "in/", "in/a=1", "in/b=2")
			checked := raw(padded, structs.PackingTar)
			checked.Bytes, checked.SHA256 = int64(len(padded)), fmt.Sprintf("%x", sha256.Sum256([]byte(padded)))
			wantLoad(t, s, input(checked), "in/", "in/a=1", "in/b=2")
		}
	}
	wantLoad(t, s, input(raw(zipped("a=1")+strings.Repeat("\x00", 10000), structs.PackingZip)), "in=1")
}

func TestZerosDoNotHideDamage(t *testing.T) {
	s, plain, zeros := Open(t.TempDir()), tarball("a=1", "b="+noise(5000)).String(), strings.Repeat("\x00", 100)
	whole, head, rest := gzipped(bytes.NewBufferString(plain)), gzipped(bytes.NewBufferString(plain[:1024])), gzipped(bytes.NewBufferString(plain[1024:]))
	for _, c := range [][2]string{
		{whole[:len(whole)-8] + zeros, "invalid checksum"},
		{whole + "\n", "not padding"},
		{whole + zeros + "x", "not padding"},
		{head + zeros + rest, "not padding"},
		{head + "\x00" + rest[1:], "not padding"},
		{head + rest[:1] + zeros, "invalid header"},
		{head + rest[:5], "unexpected EOF"},
		{gzipped(bytes.NewBufferString(plain[:2000])) + zeros, "unexpected EOF"},
	} {
		wantRefusal(t, s, input(raw(c[0], structs.PackingUnstated)), c[1])
	}
	for cut := 1; cut < len(whole)-4; cut += 7 {
		wantRefusal(t, s, input(raw(whole[:cut]+zeros, structs.PackingTar)), "")
	}
}

func TestAnArchiveCannotLeaveItsFolder(t *testing.T) {
	s, outside := Open(t.TempDir()), t.TempDir()
	check(os.WriteFile(outside+"/victim", []byte("safe"), 0o600))
	for _, c := range []struct {
		tarball *bytes.Buffer
		want    string
	}{
		{tarball("../x=1"), "leads out"},
		{tarball("a/../../x=1"), "leads out"},
		{tarball(outside + "/x=1"), "leads out"},
		{tarball("l->"+outside, "l/x=1"), "a file or a link"},
		{tarball("l->"+outside, "l/"), "a file or a link"},
		{tarball("d/", "d/a=1", "d->"+outside), "both a folder and not one"},
		{tarball("h=>" + outside + "/victim"), "leads out"},
		{tarball("l->"+outside, "h=>l/victim"), "not an earlier file"},
		{tarball("l->"+outside+"/victim", "h=>l"), "not an earlier file"},
		{tarball("l->" + outside), "only a link"},
		{tarball(strings.Repeat("d/", 3000) + "a=1"), "artifact-name-bytes"},
		{headers(&tar.Header{Name: "null", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3}), "not a file, a folder or a link"},
		{headers(&tar.Header{Name: "huge", Size: 1 << 50}), "artifact-bytes"},
	} {
		wantRefusal(t, s, input(raw(gzipped(c.tarball), structs.PackingTar)), c.want)
	}
	wantRefusal(t, s, input(raw(zipped("../x=1"), structs.PackingZip)), "leads out")
	wantLoad(t, s, input(raw(gzipped(tarball("l->"+outside+"/victim", "l=new")), structs.PackingTar)), "in=new")
	linked := structs.ArtifactPart{Artifact: raw(gzipped(tarball("top/l->"+outside)), structs.PackingTar)}
	wantLoad(t, s, &structs.ArtifactInput{Parts: []structs.ArtifactPart{linked, {Artifact: raw("1", 0), Below: "l/victim"}}}, "in/", "in/l/", "in/l/victim=1")
	wantTree(t, outside, "victim=safe")
}

func TestAnArchiveCannotExpandWithoutBound(t *testing.T) {
	limittest.Lower(t, &limits.ArtifactBytes, 100_000)
	limittest.Lower(t, &limits.ArtifactEntries, 4)
	limittest.Lower(t, &limits.ZipIndexBytes, 10_000)
	s, zeros := Open(t.TempDir()), strings.Repeat("\x00", 60_000)
	wantRefusal(t, s, input(raw(gzipped(tarball("a="+zeros, "b="+zeros)), structs.PackingTar)), "artifact-bytes")
	wantRefusal(t, s, input(raw(gzipped(bytes.NewBufferString(tarball("a=").String()+zeros+zeros)), structs.PackingTar)), "artifact-bytes")
	wantRefusal(t, s, input(raw(zipped("a="+zeros, "b="+zeros), structs.PackingZip)), "artifact-bytes")
	wantRefusal(t, s, input(raw(gzipped(tarball("a/b/c/d/e=")), structs.PackingTar)), "artifact-entries")
	wantRefusal(t, s, input(raw(zipped("a=", "b=", "c=", "d=", "e="), structs.PackingZip)), "artifact-entries")
	wantRefusal(t, s, input(raw(zipped(noise(4000), noise(4000), noise(4000)), structs.PackingZip)), "zip-index-bytes")
	_, err := s.Save(t.Context(), heldOutput("a", structs.PackingTar), tarball("d/", "d/a="+zeros, "d/b="+zeros))
	wantError(t, err, "artifact-bytes")
	wantTree(t, s.dir+"/held/7")
}

func TestModes(t *testing.T) {
	s := Open(t.TempDir())
	in := input(raw(gzipped(headers(&tar.Header{Name: "d/run", Mode: 0o6775}, &tar.Header{Name: "d/e/f", Mode: 0o600})), structs.PackingTar))
	wantMode(t, must(load(t, s, in))+"/in/run", 0o775)
	in.Mode = new(int32(0o4750))
	dir := must(load(t, s, in))
	wantMode(t, dir+"/in", 0o750)
	wantMode(t, dir+"/in/e/f", 0o600)
	in.RecurseMode = true
	wantMode(t, must(load(t, s, in))+"/in/e/f", 0o750)
}

func TestAFolderIsMergedIntoWithoutFollowingLinks(t *testing.T) {
	volume, outside := t.TempDir(), t.TempDir()
	check(UnpackAt(tarball("old=0", "d/old=0", "d/same=0", "l->"+outside, "m->"+outside+"/x", "n->d"), volume))
	check(UnpackAt(tarball("top/d/same=1", "top/l/x=1", "top/m=1", "top/n/x=1"), volume))
	merged := []string{"d/", "d/old=0", "d/same=1", "l/", "l/x=1", "m=1", "n/", "n/x=1", "old=0"}
	wantTree(t, volume, merged...)
	wantError(t, UnpackAt(tarball("file=1"), volume), "a folder is in the way")
	wantError(t, UnpackAt(tarball("new=1", "../x=1"), volume), "leads out")
	wantTree(t, volume, merged...)
	wantTree(t, outside)
}

func TestTheCompressionLevelIsUsed(t *testing.T) {
	s, out, entry := Open(t.TempDir()), heldOutput("a", structs.PackingTar), "a="+strings.Repeat("x", 10_000)
	usual := must(s.Save(t.Context(), out, tarball(entry)))
	out.Level = new(int32(0))
	if plain := must(s.Save(t.Context(), out, tarball(entry))); usual.Bytes > 1000 || plain.Bytes < 10_000 {
		t.Errorf("it takes %d bytes by default and %d at level 0", usual.Bytes, plain.Bytes)
	}
	out.Level = new(int32(10))
	_, err := s.Save(t.Context(), out, tarball(entry))
	wantError(t, err, "compressionLevel 10")
}

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	f.Add(tarball("d/", "d/a=1", "h=>d/a", "l->..", "l/x=1").Bytes())
	f.Add(tarball("d/a=1", "l->d").Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		limittest.Lower(t, &limits.ArtifactBytes, 1<<20)
		dir := t.TempDir()
		err := UnpackAt(bytes.NewReader(data), filepath.Join(dir, "in"))
		if left := must(os.ReadDir(dir)); (err != nil && len(left) > 0) || (err == nil && (len(left) != 1 || left[0].Name() != "in")) {
			t.Errorf("the error %v left %v", err, left)
		}
	})
}
