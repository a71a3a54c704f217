package artifact

import (
	"archive/zip"
	"io/fs"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// wantEdge checks that something works with a limit of size, and is refused by name with one less.
func wantEdge(t *testing.T, limit *limits.Limit, size int, try func() error) {
	t.Helper()
	defer func(was int) { limit.Max = was }(limit.Max)
	limit.Max = size
	if err := try(); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	limit.Max--
	wantError(t, try(), limit.Name)
}

func tryLoad(t *testing.T, s *Store, in *structs.ArtifactInput) func() error {
	return func() error {
		_, err := load(t, s, in)
		return err
	}
}

func TestSavingAndLoadingMeetALimitAtTheSameByte(t *testing.T) {
	file := []string{"f=" + strings.Repeat("x", 5000)}
	folder := []string{"d/", "d/a=" + strings.Repeat("x", 3000), "d/b=" + strings.Repeat("x", 2000), "d/c/", "d/c/long=1"}
	for name, c := range map[string]struct {
		limit   *limits.Limit
		size    int
		packing structs.Packing
		entries []string
	}{
		"bytes of a file":      {&limits.ArtifactBytes, 5000, structs.PackingNone, file},
		"bytes of a folder":    {&limits.ArtifactBytes, tarball(folder...).Len(), structs.PackingNone, folder},
		"bytes of a tarball":   {&limits.ArtifactBytes, tarball(folder...).Len(), structs.PackingTar, folder},
		"bytes of a zip file":  {&limits.ArtifactBytes, 5001, structs.PackingZip, folder},
		"entries of a tarball": {&limits.ArtifactEntries, 7, structs.PackingTar, folder},
		"entries of a zip":     {&limits.ArtifactEntries, 7, structs.PackingZip, folder},
		"a name in a tarball":  {&limits.ArtifactNameBytes, len("d/c/long"), structs.PackingTar, folder},
		"a name in a zip file": {&limits.ArtifactNameBytes, len("d/c/long"), structs.PackingZip, folder},
	} {
		t.Run(name, func(t *testing.T) {
			s := Open(t.TempDir())
			wantEdge(t, c.limit, c.size, tryLoad(t, s, input(must(s.Save(t.Context(), heldOutput("a", c.packing), tarball(c.entries...))))))
			wantEdge(t, c.limit, c.size, func() error {
				_, err := s.Save(t.Context(), heldOutput("b", c.packing), tarball(c.entries...))
				return err
			})
		})
	}
}

func TestTheLimitsOfAZipFile(t *testing.T) {
	s := Open(t.TempDir())
	var packed strings.Builder
	w, link := zip.NewWriter(&packed), &zip.FileHeader{Name: "d/l"}
	link.SetMode(fs.ModeSymlink | 0o777)
	must(must(w.CreateHeader(link)).Write([]byte("a long target")))
	check(w.Close())
	loadIt := tryLoad(t, s, input(raw(packed.String(), structs.PackingZip)))
	wantEdge(t, &limits.ArtifactNameBytes, len("a long target"), loadIt)

	index := &zipIndex{file: strings.NewReader(packed.String())}
	must(zip.NewReader(index, int64(packed.Len())))
	wantEdge(t, &limits.ZipIndexBytes, index.read, loadIt)

	// Saving goes by an estimate, under which what it lets through can be loaded.
	wantEdge(t, &limits.ZipIndexBytes, bufferBytes+zipEntryBytes+len("f"), func() error {
		saved, err := s.Save(t.Context(), heldOutput("a", structs.PackingZip), tarball("f=1"))
		if err == nil {
			wantLoad(t, s, input(saved), "in=1")
		}
		return err
	})
}

func TestTheObjectsOfAnS3FolderAreCounted(t *testing.T) {
	o := fakeS3(t, nil)
	folder := must(o.save("in", structs.PackingNone, tarball("in/", "in/a=1", "in/b=2", "in/c=3")))
	wantEdge(t, &limits.ArtifactEntries, 3, tryLoad(t, o.Store, o.input(folder)))
}
