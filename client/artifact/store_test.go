package artifact

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tarball takes "folder/", "file=content", "link->target" and "hard=>target".
func tarball(entries ...string) *bytes.Buffer {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, entry := range entries {
		h, content := &tar.Header{Typeflag: tar.TypeDir, Name: entry, Mode: 0o755}, ""
		if name, target, ok := strings.Cut(entry, "=>"); ok {
			h = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if name, text, ok := strings.Cut(entry, "="); ok {
			h, content = &tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}, text
		} else if name, target, ok := strings.Cut(entry, "->"); ok {
			h = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		}
		check(w.WriteHeader(h))
		must(w.Write([]byte(content)))
	}
	check(w.Close())
	return &packed
}

// wantTree compares all that is in a folder, in the words of tarball.
func wantTree(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := must(filepath.Rel(dir, path)); {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			got = append(got, name+"/")
		case entry.Type() == fs.ModeSymlink:
			got = append(got, name+"->"+must(os.Readlink(path)))
		default:
			got = append(got, name+"="+string(must(os.ReadFile(path))))
		}
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the folder differs (-want +got):\n%.2000s", diff)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func heldOutput(name string, packing structs.Packing) *structs.ArtifactOutput {
	location := structs.Location{Held: &structs.Held{Node: "maker", Allocation: 7, Name: name}}
	return &structs.ArtifactOutput{Artifact: structs.Artifact{Name: name, Location: location, Packing: packing}}
}

func raw(data string, packing structs.Packing) structs.Artifact {
	return structs.Artifact{Location: structs.Location{Raw: &spec.RawArtifact{Data: data}}, Packing: packing}
}

func input(a structs.Artifact) *structs.ArtifactInput {
	return &structs.ArtifactInput{Name: "in", Parts: []structs.ArtifactPart{{Artifact: a}}, Credentials: secrets}
}

var secrets = structs.Credentials{"s/user": "key", "s/password": "hush-hush"}

// load puts an input at "in" in a new folder, and returns that.
func load(t *testing.T, s *Store, in *structs.ArtifactInput) (string, error) {
	t.Helper()
	dir := t.TempDir()
	placed, err := s.Load(t.Context(), 9, in, rootAt(t, dir), "in")
	if !placed {
		wantTree(t, dir)
	}
	return dir, err
}

func wantLoad(t *testing.T, s *Store, in *structs.ArtifactInput, want ...string) {
	t.Helper()
	dir, err := load(t, s, in)
	if err != nil {
		t.Fatal(err)
	}
	wantTree(t, dir, want...)
}

func wantRefusal(t *testing.T, s *Store, in *structs.ArtifactInput, want string) {
	t.Helper()
	_, err := load(t, s, in)
	wantError(t, err, want)
}

var packings = map[string]structs.Packing{"unstated": structs.PackingUnstated, "tar": structs.PackingTar, "zip": structs.PackingZip, "none": structs.PackingNone}

func TestWhatIsHeldLoadsAsItWasSaved(t *testing.T) {
	for name, packing := range packings {
		t.Run(name, func(t *testing.T) {
			s := Open(t.TempDir())
			for _, entries := range [][]string{{"in=text"}, {"in="}, {"in/"}, {"in/", "in/a=1"}, {"in/", "in/a=1", "in/d/", "in/d/b=2", "in/e/", "in/l->/bin/sh"}} {
				saved := must(s.Save(t.Context(), heldOutput("a/../b", packing), tarball(entries...)))
				if saved.Folder != (entries[0] == "in/") || len(saved.SHA256) != 64 {
					t.Errorf("%v was saved as %+v", entries, saved)
				}
				wantLoad(t, s, input(saved), entries...)
			}
		})
	}
}

func TestSubPathTakesAPartOfAFolder(t *testing.T) {
	s := Open(t.TempDir())
	saved := must(s.Save(t.Context(), heldOutput("a", structs.PackingNone), tarball("out/", "out/a=1", "out/d/", "out/d/b=2", "out/dd=3", "out/h=>out/a", "out/l->d")))
	part := func(subPath string) *structs.ArtifactInput {
		saved.SubPath = subPath
		return input(saved)
	}
	wantLoad(t, s, part("d"), "in/", "in/b=2")
	wantLoad(t, s, part("d/b"), "in=2")
	wantLoad(t, s, part("h"), "in=1")
	wantRefusal(t, s, part("l"), "only a link")
	wantRefusal(t, s, part("l/b"), "no such artifact")
	wantRefusal(t, s, part("../a"), "not a clean path")
	optional := part("missing")
	optional.Optional = true
	wantLoad(t, s, optional)
	saved = must(s.Save(t.Context(), heldOutput("a", structs.PackingTar), tarball("out/", "out/a=1")))
	wantRefusal(t, s, part("a"), "archive: {none: {}}")
	saved = raw("1", structs.PackingNone)
	wantRefusal(t, s, part("a"), "an artifact in raw cannot have a subPath")
}

func TestPartsMakeUpAFolder(t *testing.T) {
	in := &structs.ArtifactInput{Parts: []structs.ArtifactPart{{Artifact: raw("1", 0), Below: "a"}, {Artifact: raw("2", 0), Below: "d/b"}, {Artifact: raw("3", 0), Below: "d/c"}}}
	wantLoad(t, Open(t.TempDir()), in, "in/", "in/a=1", "in/d/", "in/d/b=2", "in/d/c=3")
}

func rootAt(t *testing.T, dir string) *os.Root {
	root, err := os.OpenRoot(dir)
	check(err)
	t.Cleanup(func() { check(root.Close()) })
	return root
}

func TestEveryKindOfLocationHasABackend(t *testing.T) {
	for field := range reflect.TypeFor[structs.Location]().Fields() {
		if field.IsExported() && backends[strings.ToLower(field.Name)] == nil {
			t.Errorf("backends has no line for %s", field.Name)
		}
	}
}
