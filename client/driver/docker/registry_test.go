package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/internal/chans"
)

// imageServer is a registry on loopback with one image, under the tags latest and v1.
type imageServer struct {
	// repository is the image's name without a tag.
	repository string
	// password, if set, is that of the user ada.
	password string
	// held, if set, slows the second half of the layer to a drip until it is closed.
	held chan struct{}

	// visits counts pulls, each of which begins with a request for /v2/.
	visits   atomic.Int32
	manifest []byte
	blobs    map[string][]byte
	layer    string
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// serve starts the registry. The image is BusyBox with settings, which are the JSON of its configuration.
func (n *node) serve(s *imageServer, settings string) *imageServer {
	source := n.prepare(n.shell("true"))
	programs := must(source.Export("/bin"))
	var layer bytes.Buffer
	to := tar.NewWriter(&layer)
	// This makes a layer that the engine cannot have already.
	check(n.t, to.WriteHeader(&tar.Header{Name: rand.Text(), Mode: 0o644}))
	check(n.t, copyAs(to, programs, "bin", nil))
	check(n.t, to.Close())
	check(n.t, programs.Close())
	check(n.t, source.Close())

	s.layer = digestOf(layer.Bytes())
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":[%q]}}`, runtime.GOARCH, settings, s.layer)
	s.blobs = map[string][]byte{s.layer: layer.Bytes(), digestOf(config): config}
	s.manifest = fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d},
		"layers":[{"mediaType":"application/vnd.oci.image.layer.v1.tar","digest":%q,"size":%d}]}`,
		manifestType, digestOf(config), len(config), s.layer, layer.Len())
	server := httptest.NewServer(s)
	s.repository = server.Listener.Addr().String() + "/team/app"
	n.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		// It fails if the image was never pulled.
		_, _ = n.api.ImageRemove(context.Background(), digestOf(config), client.ImageRemoveOptions{Force: true})
	})
	return s
}

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func (s *imageServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, code, message string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
	}
	if r.URL.Path == "/v2/" {
		s.visits.Add(1)
	}
	if user, password, _ := r.BasicAuth(); s.password != "" && (user != "ada" || password != s.password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		refuse(http.StatusUnauthorized, "UNAUTHORIZED", "wrong password")
		return
	}
	name := path.Base(r.URL.Path)
	content := s.blobs[name]
	if strings.Contains(r.URL.Path, "/manifests/") && (name == "latest" || name == "v1" || name == digestOf(s.manifest)) {
		content = s.manifest
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Docker-Content-Digest", digestOf(content))
	}
	if content == nil && r.URL.Path != "/v2/" {
		refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	rest := bytes.NewReader(content)
	if name == s.layer && s.held != nil {
		_, _ = io.CopyN(w, rest, rest.Size()/2)
		// Podman reports progress only as bytes arrive.
		for drip := time.Tick(50 * time.Millisecond); !chans.IsClosed(s.held) && r.Context().Err() == nil; <-drip {
			_, _ = io.CopyN(w, rest, 1)
			_ = http.NewResponseController(w).Flush()
		}
	}
	_, _ = io.Copy(w, rest) // the engine checks what it gets
}

// told collects what a job is told.
type told struct {
	mu       sync.Mutex
	messages []string
}

func (l *told) add(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, message)
}

func (l *told) await(t *testing.T, text string) {
	t.Helper()
	until(t, "the job is told "+text, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return strings.Contains(strings.Join(l.messages, "\n"), text)
	})
}
