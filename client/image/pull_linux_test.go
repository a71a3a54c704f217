package image

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

func TestAnImageIsPulledAndUnpacked(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	built := imageWith(t, "low", "same", "same")
	image := must(n.Get(t.Context(), r.Push("team/app:1", built), nil, nil))
	var contents []string
	for _, layer := range image.Layers {
		contents = append(contents, string(must(os.ReadFile(filepath.Join(image.Root, layer, "file")))))
		if len(layer) > 28 {
			t.Errorf("the layer's name %s is too long", layer)
		}
	}
	if !slices.Equal(contents, []string{"same", "same", "low"}) || image.Layers[0] == image.Layers[1] {
		t.Errorf("the layers %q hold %q", image.Layers, contents)
	}
	if image.ID != must(built.ConfigName()).String() || !slices.Equal(image.Config.Env, []string{"PATH=/bin"}) {
		t.Errorf("got %+v", image)
	}
	if mode := must(os.Stat(image.Root)).Mode().Perm(); mode != 0o700 {
		t.Errorf("other users can reach the layers: %v", mode)
	}
	entries := must(n.List())
	if len(entries) != 1 || !entries[0].InUse || entries[0].Digest != must(built.Digest()).String() || entries[0].Size < 3*4096 || time.Since(entries[0].LastUsed) > time.Minute {
		t.Errorf("the list is %+v", entries)
	}
	image.Release()
	image.Release()
	if must(n.List())[0].InUse {
		t.Error("the image is still in use")
	}
	n.want(r.Host+"/team/app@"+entries[0].Digest, pulls.Never, "same")
}

func TestAnImageWithoutLayersHasAnEmptyOne(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	image := must(n.Get(t.Context(), r.Push("app:1", imageWith(t)), nil, nil))
	defer image.Release()
	if len(image.Layers) != 1 || len(must(os.ReadDir(filepath.Join(image.Root, image.Layers[0])))) != 0 {
		t.Errorf("the layers are %q", image.Layers)
	}
}

func TestZstdLayersAreUnpacked(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	plain := imagetest.Layer{imagetest.File("file", 0o644, "zstd")}.Tar(t)
	layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain)), nil }, tarball.WithCompression(compression.ZStd)))
	n.want(r.Push("app:1", must(mutate.AppendLayers(imageWith(t, "gzip"), layer))), "", "zstd")
}

// indexOf has an image for each platform, whose file names that platform.
func indexOf(t *testing.T, platforms ...string) v1.ImageIndex {
	var entries []mutate.IndexAddendum
	for _, platform := range platforms {
		entries = append(entries, mutate.IndexAddendum{Add: imageWith(t, platform), Descriptor: v1.Descriptor{Platform: must(v1.ParsePlatform(platform))}})
	}
	return mutate.AppendManifests(empty.Index, entries...)
}

func TestThePlatformIsChosenOrNamedInTheError(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	own := "linux/" + runtime.GOARCH
	n.want(r.Push("app:many", indexOf(t, "unknown/unknown", "windows/"+runtime.GOARCH, own+"/v9", own, "linux/s390x")), "", own)
	wantError(t, n.try(r.Push("app:others", indexOf(t, "linux/s390x", "unknown/unknown", "linux/arm/v7")), ""), "built for linux/s390x, linux/arm/v7, and this node is "+own)
	foreign := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "s390x"}))
	wantError(t, n.try(r.Push("app:other", foreign), ""), "built for linux/s390x")
	n.want(r.Push("app:newer", indexOf(t, own+"/v4", own+"/v2", own+"/v3")), "", own+"/v2")

	// An entry about the image may have its platform, and a cross-compiled image's config may name the builder's.
	config := must(imageWith(t, "crossed").ConfigFile())
	config.Architecture = "s390x"
	crossed, platform := must(mutate.ConfigFile(imageWith(t, "crossed"), config)), must(v1.ParsePlatform(own))
	n.want(r.Push("app:crossed", mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: mutate.ConfigMediaType(empty.Image, "application/vnd.example.signature"), Descriptor: v1.Descriptor{Platform: platform}},
		mutate.IndexAddendum{Add: crossed, Descriptor: v1.Descriptor{Platform: platform}})), "", "crossed")
}

func TestARegistrysFullDiskEvictsNothing(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	n.want(r.Push("app:1", imageWith(t, "one")), "", "one")
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"errors":[{"message":"write: no space left on device"}]}`, http.StatusNotFound)
	})
	wantError(t, n.try(r.Host+"/app:2", "", secret(r.Host, "password")), "no space left on device")
	n.wantNames("app:1")
}

func TestThePolicyDecidesWhetherTheRegistryIsAsked(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	fixed, latest := r.Push("app:1", imageWith(t, "old")), r.Push("app", imageWith(t, "old"))
	wantError(t, n.try(fixed, pulls.Never), "is not on the node, and imagePullPolicy is Never")
	n.want(fixed, "", "old")
	n.want(latest, "", "old")

	before := r.Requests("GET")
	n.want(latest, "", "old")
	if gets := r.Requests("GET") - before; gets != 0 {
		t.Errorf("a tag that has not moved cost %d downloads", gets)
	}

	r.Push("app:1", imageWith(t, "new"))
	r.Push("app", imageWith(t, "new"))
	before = r.Requests("")
	n.want(fixed, "", "old")
	n.want(latest, pulls.IfNotPresent, "old")
	n.want(latest, pulls.Never, "old")
	if requests := r.Requests("") - before; requests != 0 {
		t.Errorf("the registry had %d requests", requests)
	}
	n.want(latest, "", "new")
	n.want(fixed, pulls.Always, "new")
	n.wantNames("app:1", "app:latest", "app@"+must(imageWith(t, "old").Digest()).String())

	must(n.Load(t.Context(), bytes.NewReader(imagetest.Save(t, latest, imageWith(t, "loaded"))), ""))
	n.want(latest, "", "loaded")
	n.want(latest, pulls.Always, "new")
}

func TestAFailedPullNamesItsCause(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	r.Push("app:1", imageWith(t, "one"))
	err := n.try(r.Host+"/app:2", "")
	wantError(t, err, `cannot pull the image "`+r.Host+`/app:2"`, r.Host+" answers 404 Not Found: Unknown manifest")
	if failure := new(*PullError); !errors.As(err, failure) {
		t.Errorf("%T is no PullError", err)
	}
	wantError(t, n.try("Not Valid", ""), `the image name "Not Valid" is not valid`)
	wantError(t, n.try(r.Host+"/app:1", "", "ada:password"), "is not in the form of Docker's config.json")

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(t, listener.Close())
	wantError(t, n.try(listener.Addr().String()+"/app:1", ""), "connection refused")
}

// tamper changes the body of every answer whose path contains part.
func tamper(r *imagetest.Registry, part string, change func([]byte) []byte) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		if !strings.Contains(request.URL.Path, part) {
			r.Handler.ServeHTTP(w, request)
			return
		}
		recorder := httptest.NewRecorder()
		r.Handler.ServeHTTP(recorder, request)
		_, _ = w.Write(change(recorder.Body.Bytes()))
	})
}

func TestNothingUnverifiedIsKept(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	built := imageWith(t, "one")
	name, sum := r.Push("app:1", built), must(built.Digest()).String()
	flip := func(at int) func([]byte) []byte {
		return func(body []byte) []byte { body[at] ^= 1; return body }
	}
	for _, at := range []int{4, 30} { // The first byte is of gzip's timestamp, which only the digest covers.
		tamper(r, layerDigest(built, 0), flip(at))
		wantError(t, n.try(name, ""), "its layer "+layerDigest(built, 0), "its content has the digest")
	}
	tamper(r, must(built.ConfigName()).String(), flip(5))
	wantError(t, n.try(name, ""), "its config has the digest")
	tamper(r, "manifests", func(body []byte) []byte { return append(body, ' ') })
	wantError(t, n.try(r.Host+"/app@"+sum, ""), "its manifest has the digest")

	other := imageWith(t, "two")
	r.Push("app:2", other)
	tamper(r, "manifests", func([]byte) []byte {
		mixed := must(built.Manifest()).DeepCopy()
		mixed.Layers = must(other.Manifest()).Layers
		return must(json.Marshal(mixed))
	})
	wantError(t, n.try(name, ""), "its content has the diff ID")
	if layers, left := n.count("layers"), n.count("tmp"); layers+left != 0 {
		t.Errorf("%d layers and %d temporary folders are left", layers, left)
	}
	n.wantNames()
	r.Intercept(nil)
	n.want(name, "", "one")
}

// hold keeps requests whose path contains part waiting until release is called.
func hold(t *testing.T, r *imagetest.Registry, part string) (release func()) {
	held, release := context.WithCancel(t.Context())
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, part) {
			<-held.Done()
		}
		r.Handler.ServeHTTP(w, request)
	})
	return release
}

func TestTasksImagesAndProcessesShareDownloads(t *testing.T) {
	t.Parallel()
	r := imagetest.NewRegistry(t)
	first := newNode(t, Settings{})
	nodes := []*node{first, newNode(t, Settings{Dir: first.dir})}
	one, two := imageWith(t, "base", "one"), imageWith(t, "base", "two")
	names := []string{r.Push("one:1", one), r.Push("two:1", two)}
	release := hold(t, r, layerDigest(one, 0))
	var tasks sync.WaitGroup
	var waiting atomic.Int32
	for i := range 20 {
		tasks.Go(func() {
			var once sync.Once
			image, err := nodes[i%2].Get(t.Context(), names[i/2%2], nil, func(string) { once.Do(func() { waiting.Add(1) }) })
			if err != nil {
				t.Error(err)
				return
			}
			image.Release()
		})
	}
	await(t, "all tasks, and the upper layers", func() bool {
		return waiting.Load() == 20 && r.Requests(layerDigest(one, 1)) > 0 && r.Requests(layerDigest(two, 1)) > 0
	})
	release()
	tasks.Wait()
	for _, layer := range []string{layerDigest(one, 0), layerDigest(one, 1), layerDigest(two, 1)} {
		if requests := r.Requests(layer); requests != 1 {
			t.Errorf("%s was requested %d times", layer, requests)
		}
	}
	if manifests, layers := r.Requests("/manifests/"), first.count("layers"); manifests != 4 || layers != 3 {
		t.Errorf("%d manifests were requested, and %d layers are stored", manifests, layers)
	}
}

func TestAlwaysIsNotServedByAPullThatBeganEarlier(t *testing.T) {
	t.Parallel()
	n, r, old := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, "old")
	name, result := r.Push("app", old), make(chan error)
	release := hold(t, r, layerDigest(old, 0))
	go func() { result <- n.try(name, "") }()
	await(t, "the first download", func() bool { return r.Requests(layerDigest(old, 0)) > 0 })
	pushed := imageWith(t, "new")
	r.Push("app", pushed)
	image := must(n.Get(t.Context(), name, nil, func(string) { release() }))
	defer image.Release()
	if image.ID != must(pushed.ConfigName()).String() {
		t.Error("the task got the image from before the push")
	}
	check(t, <-result)
}

func TestASlowRegistryHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	n, slow, fast, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imagetest.NewRegistry(t), imageWith(t, "base")
	name, result := slow.Push("app:1", built), make(chan error)
	release := hold(t, slow, layerDigest(built, 0))
	go func() { result <- n.try(name, "") }()
	await(t, "the slow download", func() bool { return slow.Requests(layerDigest(built, 0)) > 0 })
	n.want(fast.Push("app:1", built), "", "base")
	release()
	check(t, <-result)
}

func TestAnotherBlobForTheSameLayerHoldsUpNoPull(t *testing.T) {
	t.Parallel()
	n, r, plain := newNode(t, Settings{}), imagetest.NewRegistry(t), imagetest.Layer{imagetest.File("file", 0o644, "base")}.Tar(t)
	slow := must(mutate.AppendLayers(imageWith(t), static.NewLayer(plain, types.DockerUncompressedLayer)))
	name, result := r.Push("slow:1", slow), make(chan error)
	release := hold(t, r, layerDigest(slow, 0))
	go func() { result <- n.try(name, "") }()
	await(t, "the slow download", func() bool { return r.Requests(layerDigest(slow, 0)) > 0 })
	n.want(r.Push("fast:1", imageWith(t, "base")), "", "base")
	release()
	check(t, <-result)
	if layers := n.count("layers"); layers != 1 {
		t.Errorf("%d layers are stored", layers)
	}
}

func TestACancelledPullKeepsItsWholeLayers(t *testing.T) {
	t.Parallel()
	n, r, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, "base", "top")
	name, result := r.Push("app:1", built), make(chan error)
	release := hold(t, r, layerDigest(built, 1))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, err := n.Get(ctx, name, nil, nil)
		result <- err
	}()
	await(t, "the first layer", func() bool { return len(must(filepath.Glob(n.dir+"/layers/*/public"))) == 1 })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	await(t, "the end of the pull", func() bool { return n.count("tmp") == 0 })
	release()
	n.want(name, "", "top")
	if requests := r.Requests(layerDigest(built, 0)); requests != 1 {
		t.Errorf("the first layer was requested %d times", requests)
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestABrokenOrStalledDownloadResumes(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"breaks", "stalls", "ignores ranges"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const piece = 100_000
			content := noise(piece * 5 / 2)
			n, r, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, content)
			if kind == "stalls" {
				testenv.Slow(t)
				n.current.Load().client.Timing.Silence = time.Second
			}
			name, blob := r.Push("app:1", built), must(io.ReadAll(must(must(built.Layers())[0].Compressed())))
			ranges := make(chan string, 100)
			r.Intercept(func(w http.ResponseWriter, request *http.Request) {
				if !strings.Contains(request.URL.Path, layerDigest(built, 0)) {
					r.Handler.ServeHTTP(w, request)
					return
				}
				ranges <- request.Header.Get("Range")
				start, end := (len(ranges)-1)*piece, min(len(ranges)*piece, len(blob))
				if kind == "ignores ranges" {
					start = 0
				}
				w.Header().Set("Content-Length", fmt.Sprint(len(blob)-start))
				if start > 0 {
					w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, len(blob)-1, len(blob)))
					w.WriteHeader(http.StatusPartialContent)
				}
				_, _ = w.Write(blob[start:end])
				w.(http.Flusher).Flush()
				if kind == "stalls" && end < len(blob) {
					<-request.Context().Done()
				}
			})
			n.want(name, "", content)
			if got := []string{<-ranges, <-ranges, <-ranges}; !slices.Equal(got, []string{"", "bytes=100000-", "bytes=200000-"}) || len(ranges) > 0 {
				t.Errorf("the ranges were %q, and %d more", got, len(ranges))
			}
		})
	}
}

func TestAResumedDownloadGetsAFreshSignedURL(t *testing.T) {
	t.Parallel()
	content := noise(200_000)
	n, r, storage, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imagetest.NewRegistry(t), imageWith(t, content)
	name, blob := r.Push("app:1", built), must(io.ReadAll(must(must(built.Layers())[0].Compressed())))
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		if !strings.Contains(request.URL.Path, layerDigest(built, 0)) {
			r.Handler.ServeHTTP(w, request)
			return
		}
		http.Redirect(w, request, fmt.Sprintf("http://%s/blob?signature=%d", storage.Host, storage.Requests("")+1), http.StatusTemporaryRedirect)
	})
	storage.Intercept(func(w http.ResponseWriter, request *http.Request) {
		switch signature := request.FormValue("signature"); {
		case signature == "1" && storage.Requests("") == 1:
			w.Header().Set("Content-Length", fmt.Sprint(len(blob)))
			_, _ = w.Write(blob[:100_000])
		case signature == "2" && request.Header.Get("Range") == "bytes=100000-":
			http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(blob))
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	n.want(name, "", content)
	if n.wasTold("signature") {
		t.Errorf("the task was told %q", n.told)
	}
}

func TestAPullGivesUpOnASilentRegistry(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	n, r, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, "one")
	timing := &n.current.Load().client.Timing
	timing.Silence, timing.Broken = time.Second, 500*time.Millisecond
	name := r.Push("app:1", built)
	hold(t, r, "manifests")
	wantError(t, n.try(name, ""), "the connection to "+r.Host+" failed: it has stopped sending")
	hold(t, r, layerDigest(built, 0))
	wantError(t, n.try(name, ""), "it has stopped sending (tried 2 times in")
}

func TestAPullBacksOffAndSaysSo(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	n, r, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, "one")
	name := r.Push("app:1", built)
	var limitedAt atomic.Pointer[time.Time]
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		isLayer := strings.Contains(request.URL.Path, layerDigest(built, 0))
		switch {
		case r.Requests("") <= 5:
			w.WriteHeader(http.StatusBadGateway)
		case isLayer && limitedAt.CompareAndSwap(nil, new(time.Now())):
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case isLayer && time.Since(*limitedAt.Load()) < time.Second:
			t.Error("the pull came back before Retry-After")
		default:
			r.Handler.ServeHTTP(w, request)
		}
	})
	n.want(name, "", "one")
	if !n.wasTold(": 0.0 of 0.0 MB: " + r.Host + " answers 429 Too Many Requests; trying again in 1s") {
		t.Errorf("the task was told %q", n.told)
	}

	r.Intercept(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "21600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	wantError(t, n.try(name, pulls.Always), "429 Too Many Requests (it asks for a wait of 6h0m0s)")
	n.current.Load().client.Timing.Busy = 50 * time.Millisecond
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	wantError(t, n.try(name, pulls.Always), "503 Service Unavailable (tried")
}

func TestMirrorsComeFirstAndGetOnlyTheirOwnLogins(t *testing.T) {
	t.Parallel()
	origin, broken, mirror := imagetest.NewRegistry(t), imagetest.NewRegistry(t), imagetest.NewRegistry(t)
	n := newNode(t, Settings{Mirrors: []string{origin.Host + "=" + broken.Host, origin.Host + "=http://" + mirror.Host + "/hub/"}})
	mirror.Push("hub/app:1", imageWith(t, "mirror"))
	origin.Push("app:2", imageWith(t, "origin"))
	broken.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	protect(origin, "origin-password")
	protect(mirror, "mirror-password")
	both := []string{secret(origin.Host, "origin-password"), secret(mirror.Host, "mirror-password")}
	n.want(origin.Host+"/app:1", "", "mirror", both...)
	if requests := origin.Requests(""); requests != 0 {
		t.Errorf("the registry had %d requests", requests)
	}
	n.want(origin.Host+"/app:1", pulls.Never, "mirror", both...)
	mirror.Intercept(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" || request.URL.Query().Get("ns") != origin.Host {
			t.Errorf("the mirror got %s with %v", request.URL, request.Header)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	n.want(origin.Host+"/app:2", "", "origin", both[0])
	wantError(t, n.try(origin.Host+"/app:3", "", both[0]), origin.Host+" answers 404", "from the mirror "+broken.Host, "503")
}

func TestSettingsAreChecked(t *testing.T) {
	for mirror, isValid := range map[string]bool{
		"docker.io=mirror.test": true, "index.docker.io=https://mirror.test:5000/hub": true, "quay.test=localhost": true,
		"docker.io=http://127.0.0.1:5000": true, "docker.io=http://mirror.test:5000": false,
		"mirror.test": false, "docker.io=": false, "docker.io=mirror": false, "docker=mirror.test": false, "quay.test/team=mirror.test": false, "docker.io=a.test/Hub": false,
	} {
		if err := (Settings{Mirrors: []string{mirror}}).Check(); (err == nil) != isValid {
			t.Errorf("%s: %v", mirror, err)
		}
	}
	wantError(t, Settings{CAs: []string{os.DevNull}}.Check(), "holds no certificate")
	wantError(t, NewStore(ownIDs(), nil).Configure(Settings{CAs: []string{filepath.Join(t.TempDir(), "absent")}}), "no such file")
}

// withTLS serves a handler under a certificate for 127.0.0.1 and example.com, and returns the file of its authority.
func withTLS(t *testing.T, handler http.Handler) (host, ca string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca = filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.Listener.Addr().String(), ca
}

// proxyTo starts a proxy that connects every tunnel to one address on loopback, and returns its variable.
func proxyTo(t *testing.T, address string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect {
			t.Errorf("the proxy got %s in clear", request.URL)
			return
		}
		server := must(net.Dial("tcp", address))
		defer server.Close()
		client, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return "https_proxy=" + proxy.URL
}

func TestPrivateAuthoritiesAndProxies(t *testing.T) {
	t.Parallel()
	r := imagetest.NewRegistry(t)
	r.Push("app:1", imageWith(t, "one"))
	host, ca := withTLS(t, r)
	wantError(t, newNode(t, Settings{}).try(host+"/app:1", ""), "from an unknown authority", "-registry-ca")
	check(t, os.WriteFile(ca, append([]byte("\ufeff"), must(os.ReadFile(ca))...), 0o600)) // Windows saves it so.
	n := newNode(t, Settings{CAs: []string{ca}, Env: []string{proxyTo(t, host)}})
	n.want(host+"/app:1", "", "one")
	n.want("example.com/app:1", "", "one")
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	t.Parallel()
	r := imagetest.NewRegistry(t)
	r.Push("app:1", imageWith(t, "one"))
	n := newNode(t, Settings{Env: []string{proxyTo(t, r.Host)}})
	for _, host := range []string{"192.168.0.1:5000", "registry.local", "127.0.0.1.registry.test"} {
		wantError(t, n.try(host+"/app:1", ""), host+" does not speak TLS, and plain HTTP is allowed only on loopback")
	}
	local, localCA := withTLS(t, r)
	for target, want := range map[string]string{
		"http://other.test": "other.test without TLS", "http://" + r.Host: r.Host + ", which only", "https://" + local: local + ", which only",
	} {
		host, ca := withTLS(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.Contains(request.URL.Path, "redirect") {
				http.Redirect(w, request, target+"/v2/app/manifests/1", http.StatusFound)
				return
			}
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+target+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}))
		n = newNode(t, Settings{CAs: []string{ca, localCA}, Env: []string{proxyTo(t, host)}})
		wantError(t, n.try("example.com/redirect:1", ""), "example.com refers to "+want)
		wantError(t, n.try("example.com/token:1", ""), "example.com refers to "+want)
	}
	if requests := r.Requests(""); requests != 0 {
		t.Errorf("%d requests reached the server on loopback", requests)
	}
}

func TestATokenServiceMayHaveAPrivateAddress(t *testing.T) {
	t.Parallel()
	host, ca := withTLS(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://192.168.0.1/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	// The proxy leads back to the test's server, so all that stands in the way is that its certificate lacks the address.
	n := newNode(t, Settings{CAs: []string{ca}, Env: []string{proxyTo(t, host)}})
	wantError(t, n.try("example.com/app:1", ""), "the connection to 192.168.0.1 failed", "certificate is valid for")
}

func TestTheLimitsOnImages(t *testing.T) {
	r := imagetest.NewRegistry(t)
	edge := func(limit *limits.Limit, most int, build func(over int) imagetest.Image) {
		t.Run(limit.Name, func(t *testing.T) {
			limittest.Lower(t, limit, most)
			names := []string{r.Push("app:within", build(0)), r.Push("app:beyond", build(1))}
			limittest.Edge(t, *limit, 256, func(over int) error { return newNode(t, Settings{}).try(names[over], "") })
		})
	}
	edge(&limits.ImageLayers, limits.ImageLayers.Max, func(over int) imagetest.Image {
		return imageWith(t, slices.Repeat([]string{"same"}, limits.ImageLayers.Max+over)...)
	})
	edge(&limits.ImageBytes, 2<<20, func(over int) imagetest.Image {
		return imageWith(t, strings.Repeat("a", 1<<20), strings.Repeat("b", 1<<20+over))
	})
	edge(&limits.ImageFiles, 3, func(over int) imagetest.Image {
		return imagetest.Build(t, imagetest.Config{}, imagetest.Layer{imagetest.File(strings.Repeat("dir/", 2+over)+"file", 0o644, "")})
	})
	labelled := func(over int) imagetest.Image {
		return imagetest.Build(t, imagetest.Config{User: strings.Repeat("u", 2000+over)})
	}
	edge(&limits.ImageDocumentBytes, len(must(labelled(0).RawConfigFile())), labelled)

	var nested [2]string
	index := indexOf(t, "linux/"+runtime.GOARCH)
	for depth := 1; depth <= limits.ImageIndexDepth.Max+1; depth++ {
		nested = [2]string{nested[1], r.Push(fmt.Sprint("nested:", depth), index)}
		index = mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index})
	}
	limittest.Edge(t, limits.ImageIndexDepth, 256, func(over int) error { return newNode(t, Settings{}).try(nested[over], "") })
}

func BenchmarkGetOfACachedImage(b *testing.B) {
	n := newNode(b, Settings{})
	name := imagetest.NewRegistry(b).Push("team/app:1", imageWith(b, "a", "b", "c", "d", "e"))
	check(b, n.try(name, ""))
	for b.Loop() {
		must(n.Get(b.Context(), name, nil, nil)).Release()
	}
}
