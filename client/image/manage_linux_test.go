package image

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/klauspost/compress/zstd"
	"github.com/moby/sys/user"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/internal/testenv"
)

const mib = 1 << 20

// large is an image of one MiB.
func large(t *testing.T, letter string) imagetest.Image {
	return imageWith(t, strings.Repeat(letter, mib))
}

func (n *node) load(tarball []byte, name string) error {
	_, err := n.Load(n.t.Context(), bytes.NewReader(tarball), name)
	return err
}

func TestTheLeastRecentlyUsedImageIsEvicted(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{Budget: Budget{Bytes: 2*mib + mib/2}}), imagetest.NewRegistry(t)
	a, b, c := r.Push("a:1", large(t, "a")), r.Push("b:1", large(t, "b")), r.Push("c:1", large(t, "c"))
	for _, name := range []string{a, b, a, c} {
		check(t, n.try(name, ""))
	}
	n.wantNames("a:1", "c:1")
	used, budget, err := n.Usage()
	if err != nil || used < 2*mib || used > budget || n.count("layers") != 2 || n.count("tmp") != 0 || n.count("names") != 4 {
		t.Errorf("%d of %d bytes are used, in %d layers: %v", used, budget, n.count("layers"), err)
	}
}

func TestWhatRunsInAnyProcessIsNeverEvicted(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	r, settings := imagetest.NewRegistry(t), Settings{Dir: t.TempDir(), Budget: Budget{Bytes: mib}}
	runner, other := newNode(t, settings), newNode(t, settings)
	running := must(runner.Get(t.Context(), r.Push("a:1", large(t, "a")), nil, nil))
	check(t, other.try(r.Push("b:1", large(t, "b")), ""))
	check(t, other.try(r.Push("c:1", large(t, "c")), ""))
	other.wantNames("a:1", "c:1")
	removed, freed, err := other.Prune(t.Context(), everything)
	if err != nil || len(removed) != 1 || freed < mib || freed > 2*mib {
		t.Errorf("prune removed %+v and freed %d: %v", removed, freed, err)
	}
	other.wantNames("a:1")
	must(os.Stat(filepath.Join(running.Root, running.Layers[0], "file")))

	// The cache shrinks by itself once the tasks have ended.
	second := must(runner.Get(t.Context(), r.Host+"/b:1", nil, nil))
	runner.wantNames("a:1", "b:1")
	running.Release()
	second.Release()
	await(t, "the trim", func() bool { return len(must(runner.List())) == 1 })
	runner.wantNames("b:1")
}

func TestSharedLayersOutliveTheImageThatBroughtThem(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	check(t, n.try(r.Push("a:1", imageWith(t, "base", "a")), ""))
	running := must(n.Get(t.Context(), r.Push("b:1", imageWith(t, "base", "b")), nil, nil))
	_, _, err := n.Prune(t.Context(), everything)
	check(t, err)
	must(os.Stat(filepath.Join(running.Root, running.Layers[1], "file")))
	running.Release()
	_, _, err = n.Prune(t.Context(), everything)
	check(t, err)
	if left := must(filepath.Glob(n.dir + "/*/*")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestPullsAndPrunesAtOnceLeaveEveryTaskAWholeImage(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	r, settings := imagetest.NewRegistry(t), Settings{Dir: t.TempDir(), Budget: Budget{Bytes: 1}}
	var tasks sync.WaitGroup
	for i := range 4 {
		n, name := newNode(t, settings), r.Push(fmt.Sprint("app:", i), imageWith(t, "base", fmt.Sprint(i%2)))
		tasks.Go(func() {
			for range 10 {
				image, err := n.Get(t.Context(), name, nil, nil)
				if err != nil {
					t.Error(err)
					return
				}
				_, _, err = n.Prune(t.Context(), everything)
				top, _ := os.ReadFile(filepath.Join(image.Root, image.Layers[0], "file"))
				base, _ := os.ReadFile(filepath.Join(image.Root, image.Layers[1], "file"))
				if err != nil || string(base)+string(top) != fmt.Sprint("base", i%2) {
					t.Errorf("%s has %q and %q: %v", name, base, top, err)
				}
				image.Release()
			}
		})
	}
	tasks.Wait()
}

func TestACachedImageCostsNoWrite(t *testing.T) {
	t.Parallel()
	n := newNode(t, Settings{})
	check(t, n.load(imagetest.Save(t, "app:1", imageWith(t, "one")), ""))
	record := must(filepath.Glob(n.dir + "/images/*"))[0]
	recorded := func(age time.Duration) time.Duration {
		check(t, os.Chtimes(record, time.Time{}, time.Now().Add(-age)))
		n.want("app:1", "", "one")
		return time.Since(must(os.Stat(record)).ModTime())
	}
	if recent, old := recorded(10*time.Second), recorded(time.Hour); recent < 10*time.Second || old > time.Minute {
		t.Errorf("the last use is on disk as %v and %v ago", recent, old)
	}
}

func TestDamageAndLeftoversAreRepaired(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	name := r.Push("app:1", imageWith(t, "one"))
	n.want(name, "", "one")
	for _, pattern := range []string{"names/*", "images/*"} {
		for _, file := range must(filepath.Glob(filepath.Join(n.dir, pattern))) {
			check(t, os.Truncate(file, 5))
		}
		newNode(t, Settings{Dir: n.dir}).want(name, "", "one")
	}
	check(t, os.RemoveAll(filepath.Join(n.dir, "layers")))
	newNode(t, Settings{Dir: n.dir}).want(name, "", "one")
	check(t, os.RemoveAll(n.dir))
	n.want(name, "", "one")

	key := strings.Repeat("a", 25)
	half, draft, foreign := filepath.Join(n.dir, "tmp", key), filepath.Join(n.dir, "names", "."+key+"-1"), filepath.Join(n.dir, "images", "photo.jpg")
	check(t, os.MkdirAll(filepath.Join(half, "fs"), 0o700))
	check(t, os.WriteFile(draft, nil, 0o600))
	check(t, os.WriteFile(foreign, nil, 0o600))
	n.want(r.Push("app:2", imageWith(t, "two")), "", "two")
	for file, stays := range map[string]bool{half: false, draft: false, foreign: true} {
		if _, err := os.Stat(file); (err == nil) != stays {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestAFolderThatOthersControlIsRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t, Settings{Dir: t.TempDir()})
	check(t, os.Chmod(n.dir, 0o777))
	wantError(t, n.load(imagetest.Save(t, "app:1", imageWith(t, "one")), ""), "belongs to another user or can be changed by all")
}

func TestMappingsDoNotShareLayers(t *testing.T) {
	t.Parallel()
	narrow, ids := newNode(t, Settings{}), ownIDs()
	ids.UIDMaps = append(ids.UIDMaps, user.IDMap{ID: 1, ParentID: 100_000, Count: 65536})
	wide := configured(t, NewStore(ids, nil), Settings{Dir: narrow.dir})
	name := imagetest.NewRegistry(t).Push("app:1", imageWith(t, "one"))
	narrow.want(name, "", "one")
	wide.wantNames()
	wide.want(name, "", "one")
	narrow.want(name, pulls.Never, "one")
	if layers := narrow.count("layers"); layers != 2 {
		t.Errorf("%d layers are stored", layers)
	}
}

func TestAFullDiskEvictsOrFailsCleanly(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	dir, r := t.TempDir(), imagetest.NewRegistry(t)
	testenv.MountDisk(t, dir, "1600k")
	n := newNode(t, Settings{Dir: filepath.Join(dir, "images"), Budget: Budget{Percent: 100}})
	check(t, n.try(r.Push("a:1", large(t, "a")), ""))
	running := must(n.Get(t.Context(), r.Push("b:1", large(t, "b")), nil, nil))
	defer running.Release()
	wantError(t, n.try(r.Host+"/a:1", ""), "no space left on device")
	n.wantNames("b:1")
	if left := n.count("tmp"); left != 0 {
		t.Errorf("%d temporary folders are left", left)
	}
}

func TestLoadTakesDockersTarballs(t *testing.T) {
	t.Parallel()
	saved := imagetest.Save(t, "team/app:1", imageWith(t, "base", "one"))
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(saved))
	check(t, w.Close())
	for _, tarball := range [][]byte{saved, zipped.Bytes(), must(zstd.NewWriter(nil)).EncodeAll(saved, nil)} {
		n := newNode(t, Settings{})
		entries := must(n.Load(t.Context(), bytes.NewReader(tarball), ""))
		if len(entries) != 1 || entries[0].Name != "docker.io/team/app:1" || !entries[0].Loaded || entries[0].InUse {
			t.Errorf("loaded %+v", entries)
		}
		n.want("team/app:1", pulls.Never, "one")
	}

	n := newNode(t, Settings{})
	wantError(t, n.load(saved[:len(saved)/2+1], ""), "cannot load the tarball", "unexpected EOF")
	wantError(t, n.load([]byte(strings.Repeat("text ", 200)), ""), "it is not a whole tarball")
	wantError(t, n.load(imagetest.Layer{imagetest.Dir("bin", 0o755)}.Tar(t), "app"), "neither from `docker save` nor an OCI layout")
	wantError(t, n.load([]byte("\xfd7zXZ\x00"), ""), "compressed with xz")
	wantError(t, n.load(bytes.Replace(saved, []byte("PATH=/bin"), []byte("PATH=/BIN"), 1), ""), "its config has the digest")
	wantError(t, n.load(saved, "Not Valid"), "is not valid")
	wantError(t, n.load(saved, "app@"+digest.FromString("other").String()), "does not have that digest")
	check(t, n.load(saved, "second"))
	n.wantNames("docker.io/library/second:latest", "docker.io/team/app:1")
}

// Docker stores a layer that recurs as a link to the first.
func TestLoadFollowsLinksAndNamesAnImageWithoutATag(t *testing.T) {
	t.Parallel()
	plain := imagetest.Layer{imagetest.File("file", 0o644, "one")}.Tar(t)
	config := must(json.Marshal(ocispec.Image{RootFS: ocispec.RootFS{DiffIDs: []digest.Digest{digest.FromBytes(plain), digest.FromBytes(plain)}}}))
	tarball := imagetest.Layer{
		imagetest.Symlink("b/layer.tar", "../a/layer.tar"), imagetest.File("./a/layer.tar", 0o644, string(plain)), imagetest.File("c.json", 0o644, string(config)),
		imagetest.File("manifest.json", 0o644, `[{"Config":"c.json","Layers":["a/layer.tar","b/layer.tar"]}]`),
	}
	n := newNode(t, Settings{})
	wantError(t, n.load(tarball.Tar(t), ""), "without a name")
	wantError(t, n.load(tarball[1:].Tar(t), "app:1"), `lacks the file "b/layer.tar"`)
	check(t, n.load(tarball.Tar(t), "app:1"))
	n.want("app:1", pulls.Never, "one")
}

func tarOf(t testing.TB, dir layout.Path) []byte {
	var files imagetest.Layer
	check(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, imagetest.File(name, 0o644, string(must(os.ReadFile(filepath.Join(string(dir), name))))))
		}
		return err
	}))
	return files.Tar(t)
}

func TestLoadTakesOCILayouts(t *testing.T) {
	t.Parallel()
	n, dir := newNode(t, Settings{}), must(layout.Write(t.TempDir(), empty.Index))
	annotated := func(key, value string) layout.Option { return layout.WithAnnotations(map[string]string{key: value}) }
	own := "linux/" + runtime.GOARCH
	index := indexOf(t, "linux/s390x", own)
	check(t, dir.AppendIndex(index, annotated("io.containerd.image.name", "example.test/many:1")))
	check(t, dir.AppendImage(imageWith(t, "whole"), annotated(ocispec.AnnotationRefName, "example.test/whole:1")))
	check(t, dir.AppendImage(empty.Image, annotated("io.containerd.manifest.subject", must(index.Digest()).String())))
	wantError(t, n.load(tarOf(t, dir), "given"), "it is not clear which is to be given:latest")
	check(t, dir.AppendImage(imageWith(t, "bare"), annotated(ocispec.AnnotationRefName, "latest")))
	check(t, dir.AppendImage(imageWith(t, "bare"), annotated(ocispec.AnnotationRefName, "v1")))
	check(t, n.load(tarOf(t, dir), "given"))
	n.wantNames("given:latest", "many:1", "whole:1")
	n.want("example.test/many@"+must(index.Digest()).String(), pulls.Never, own)
	n.want("given", pulls.Never, "bare")
	check(t, dir.AppendImage(imageWith(t, "another")))
	wantError(t, n.load(tarOf(t, dir), "given"), "2 of its images have no name")
}

func TestLoadedImagesAreKeptAndSoMustFit(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{Budget: Budget{Bytes: mib + mib/2}}), imagetest.NewRegistry(t)
	check(t, n.load(imagetest.Save(t, "loaded:1", large(t, "a")), ""))
	check(t, n.try(r.Push("b:1", large(t, "b")), ""))
	check(t, n.try(r.Push("c:1", large(t, "c")), ""))
	n.wantNames("c:1", "loaded:1")
	wantError(t, n.load(imagetest.Save(t, "loaded:2", large(t, "d")), ""), "the loaded images would take", "budget for images is 1.5Mi")
	check(t, n.load(imagetest.Save(t, "loaded:1", large(t, "e")), ""))
	n.wantNames("loaded:1")
}

func FuzzLoad(f *testing.F) {
	f.Add(imagetest.Save(f, "app:1", imageWith(f, "one")))
	dir := must(layout.Write(f.TempDir(), empty.Index))
	check(f, dir.AppendImage(imageWith(f, "one")))
	f.Add(tarOf(f, dir))
	f.Fuzz(func(t *testing.T, tarball []byte) {
		n := newNode(t, Settings{})
		entries, _ := n.Load(t.Context(), bytes.NewReader(tarball), "given")
		for _, entry := range entries {
			check(t, n.try(entry.Name, pulls.Never))
		}
		if left := n.count("tmp"); left != 0 {
			t.Errorf("%d temporary folders are left", left)
		}
	})
}

func everything(Entry) bool { return true }

func TestAnEntryAnswersToItsSpellingsAndItsID(t *testing.T) {
	id, digest := strings.Repeat("12ab", 16), "sha256:"+strings.Repeat("34cd", 16)
	e := Entry{Name: "docker.io/library/tool:latest", ID: "sha256:" + id, Digest: digest}
	for given, want := range map[string]bool{
		"tool": true, "library/tool:latest": true, "tool@" + digest: true, id[:12]: true, id: true, "sha256:" + id: true,
		"tool:1": false, "too@" + digest: false, "tool@sha256:" + id: false, id[:11]: false, "Not A Name": false, "": false,
	} {
		if e.Is(given) != want {
			t.Errorf("Is(%q) is not %t", given, want)
		}
		if err := CheckNameOrID(given); (err != nil) != (given == "Not A Name" || given == "") {
			t.Errorf("the check of %q: %v", given, err)
		}
	}
}
