// Package imagetest builds images for tests, and serves them from a registry on loopback. Start with NewRegistry and BusyBox.
package imagetest

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/weirflow/weir/internal/testenv"
)

type (
	Image = v1.Image
	// Config has such fields as Entrypoint, Cmd, Env, User and WorkingDir.
	Config = v1.Config
)

// Entry is one entry of a layer.
type Entry struct {
	tar.Header
	Content string
}

// Layer is a tarball's entries.
type Layer []Entry

func File(name string, mode int64, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode}, content}
}

func Dir(name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

func HardLink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// OwnedBy returns the entry with another owner than root.
func (e Entry) OwnedBy(uid, gid int) Entry {
	e.Uid, e.Gid = uid, gid
	return e
}

// With returns the entry with extended attributes, given as names and values in turn.
func (e Entry) With(attributes ...string) Entry {
	e.PAXRecords = map[string]string{}
	for pair := range slices.Chunk(attributes, 2) {
		e.PAXRecords["SCHILY.xattr."+pair[0]] = pair[1]
	}
	return e
}

// Tar returns the layer as a plain tarball.
func (l Layer) Tar(t testing.TB) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, entry := range l {
		entry.Size = int64(len(entry.Content))
		check(t, w.WriteHeader(&entry.Header))
		_, err := io.WriteString(w, entry.Content)
		check(t, err)
	}
	check(t, w.Close())
	return packed.Bytes()
}

// Build makes an image for this machine. The first layer is the lowest.
func Build(t testing.TB, config Config, layers ...Layer) Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	for _, entries := range layers {
		plain := entries.Tar(t)
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain)), nil }, tarball.WithCompressedCaching)
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

// programs are the links to BusyBox. It cannot be asked for them, since a process with a reaper cannot use os/exec.
const programs = `ash awk base64 basename cat chgrp chmod chown chroot cmp cp cut date dd df diff dirname du echo env expr false find free grep gunzip gzip
	head hostname httpd id ifconfig ip ipcs kill killall ln ls md5sum mkdir mkfifo mknod mktemp mount mv nc netstat nproc nslookup od ping printf ps pwd
	readlink realpath rm rmdir sed seq setsid sh sha256sum sleep sort stat su sync sysctl tac tail tar tee test timeout touch tr true truncate umount
	uname uniq unshare usleep wc wget which whoami xargs yes [`

// checkStatic refuses a program that needs the machine's libraries, which no image of these tests has.
func checkStatic(program []byte) error {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err == nil && slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("it is linked dynamically")
	}
	return err
}

// BusyBoxLayer has /bin/busybox with links for its usual programs, /tmp, and the users root and nobody. It needs Debian's busybox-static.
func BusyBoxLayer(t testing.TB) Layer {
	t.Helper()
	program, err := os.ReadFile("/bin/busybox")
	if err == nil {
		err = checkStatic(program)
	}
	if err != nil {
		testenv.Lacks(t, "a static /bin/busybox", err)
	}
	layer := Layer{
		Dir("bin", 0o755), Dir("etc", 0o755), Dir("root", 0o700), Dir("tmp", 0o1777), File("bin/busybox", 0o755, string(program)),
		File("etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"),
		File("etc/group", 0o644, "root:x:0:\nnogroup:x:65534:\n"),
	}
	for _, name := range strings.Fields(programs) {
		layer = append(layer, Symlink("bin/"+name, "busybox"))
	}
	return layer
}

// BusyBox is an image of BusyBoxLayer and any further layers, whose command is sh.
func BusyBox(t testing.TB, more ...Layer) Image {
	t.Helper()
	return Build(t, Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sh"}}, append([]Layer{BusyBoxLayer(t)}, more...)...)
}

// Save returns what `docker save` would write for an image with this name.
func Save(t testing.TB, tag string, image Image) []byte {
	t.Helper()
	parsed, err := name.NewTag(tag)
	check(t, err)
	var saved bytes.Buffer
	check(t, tarball.Write(parsed, image, &saved))
	return saved.Bytes()
}

// Registry is a registry on loopback that lasts until its test ends.
type Registry struct {
	// Host has the port too.
	Host string
	// Handler is the registry itself, without what Intercept has put before it.
	Handler http.Handler
	t       testing.TB

	mu        sync.Mutex
	requests  []string
	intercept http.HandlerFunc
}

func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t, Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.Host = server.Listener.Addr().String()
	return r
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.Method+" "+request.URL.Path)
	intercept := r.intercept
	r.mu.Unlock()
	if intercept == nil {
		intercept = r.Handler.ServeHTTP
	}
	intercept(w, request)
}

// Intercept gives all later requests to a handler, which may pass them on to r.Handler. nil ends that.
func (r *Registry) Intercept(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = handler
}

// Requests counts the requests so far that contain a text such as "GET /v2/app/blobs/". Push makes none.
func (r *Registry) Requests(containing string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if strings.Contains(request, containing) {
			count++
		}
	}
	return count
}

// Push stores an image or an index under a name such as team/app:1, and returns the whole name.
func (r *Registry) Push(tag string, image remote.Taggable) string {
	r.t.Helper()
	parsed, err := name.ParseReference(r.Host + "/" + tag)
	check(r.t, err)
	check(r.t, remote.Push(parsed, image, remote.WithTransport(direct{r.Handler})))
	return r.Host + "/" + tag
}

// direct calls a handler without a connection.
type direct struct{ http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
