package image

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/sys/user"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/structs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// ownIDs makes the test's user the container's root, which needs no privilege.
func ownIDs() user.IdentityMapping {
	return user.IdentityMapping{
		UIDMaps: []user.IDMap{{ParentID: int64(os.Geteuid()), Count: 1}},
		GIDMaps: []user.IDMap{{ParentID: int64(os.Getegid()), Count: 1}},
	}
}

// node is a store that backs off only briefly.
type node struct {
	*Store
	t   testing.TB
	dir string

	mu   sync.Mutex
	told []string
}

func newNode(t testing.TB, settings Settings) *node {
	return configured(t, NewStore(ownIDs(), nil), settings)
}

func configured(t testing.TB, store *Store, settings Settings) *node {
	t.Helper()
	if settings.Dir == "" {
		settings.Dir = filepath.Join(t.TempDir(), "images")
	}
	check(t, store.Configure(settings))
	t.Cleanup(store.Close)
	store.current.Load().client.Timing.Backoff = time.Millisecond
	return &node{Store: store, t: t, dir: settings.Dir}
}

func (n *node) report(message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.told = append(n.told, message)
}

func (n *node) wasTold(part string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.told, func(message string) bool { return strings.Contains(message, part) })
}

// try gets an image and releases it.
func (n *node) try(name, policy string, secrets ...string) error {
	image, err := n.Get(n.t.Context(), name, &structs.Pull{Policy: policy, Configs: secrets}, n.report)
	if err == nil {
		image.Release()
	}
	return err
}

// want checks the file "file" in an image's top layer.
func (n *node) want(name, policy, content string, secrets ...string) {
	n.t.Helper()
	image, err := n.Get(n.t.Context(), name, &structs.Pull{Policy: policy, Configs: secrets}, n.report)
	check(n.t, err)
	defer image.Release()
	if got := string(must(os.ReadFile(filepath.Join(image.Root, image.Layers[0], "file")))); got != content {
		n.t.Fatalf("%s has %.50q, want %.50q", name, got, content)
	}
}

// wantNames checks the ends of the listed names.
func (n *node) wantNames(want ...string) {
	n.t.Helper()
	entries := must(n.List())
	if !slices.EqualFunc(entries, want, func(e Entry, end string) bool { return strings.HasSuffix(e.Name, end) }) {
		n.t.Fatalf("the node has %+v, want %q", entries, want)
	}
}

func (n *node) count(dir string) int { return len(must(os.ReadDir(filepath.Join(n.dir, dir)))) }

// imageWith has a layer for each content, which holds that as "file".
func imageWith(t testing.TB, contents ...string) imagetest.Image {
	var layers []imagetest.Layer
	for _, content := range contents {
		layers = append(layers, imagetest.Layer{imagetest.File("file", 0o644, content)})
	}
	return imagetest.Build(t, imagetest.Config{Env: []string{"PATH=/bin"}}, layers...)
}

func layerDigest(image imagetest.Image, i int) string {
	return must(must(image.Layers())[i].Digest()).String()
}

func secret(host, password string) string {
	return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ada:"+password)))
}

// protect makes a registry demand one of the passwords. Its refusal quotes the one that it was given.
func protect(r *imagetest.Registry, passwords ...string) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		if slices.Contains(passwords, password) {
			r.Handler.ServeHTTP(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":"wrong password %s"}]}`, password)
	})
}
