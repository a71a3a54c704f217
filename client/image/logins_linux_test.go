package image

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

func TestAPrivateImageIsOnlyForThoseWithAccess(t *testing.T) {
	t.Parallel()
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	built := imageWith(t, "private")
	name := r.Push("app:1", built)
	protect(r, "first-password", "second-password")
	first, second, wrong := secret(r.Host, "first-password"), secret(r.Host, "second-password"), secret(r.Host, "wrong-password")
	n.want(name, "", "private", wrong, first)

	for _, name := range []string{name, r.Host + "/app@" + must(built.Digest()).String()} {
		wantError(t, n.try(name, ""), "401 Unauthorized", "needs imagePullSecrets with a login for "+r.Host)
		wantError(t, n.try(name, pulls.Never), "is not on the node")
		wantError(t, n.try(name, pulls.Never, second), "is not on the node")
		n.want(name, pulls.Never, "private", first)
	}
	err := n.try(name, "", wrong)
	wantError(t, err, "wrong password")
	if strings.Contains(err.Error(), "wrong-password") {
		t.Errorf("the error quotes the login: %v", err)
	}

	before := r.Requests("GET")
	n.want(name, "", "private", second)
	n.want(name, pulls.Never, "private", second)
	n.want(name, pulls.Never, "private", first)
	if gets := r.Requests("GET") - before; gets != 0 || !must(n.List())[0].Private {
		t.Errorf("a second login cost %d downloads, and the list is %+v", gets, must(n.List()))
	}
	check(t, filepath.WalkDir(n.dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		if bytes.Contains(content, []byte("-password")) || bytes.Contains(content, []byte(base64.RawStdEncoding.EncodeToString([]byte("ada:first")))) {
			t.Errorf("%s holds a login", path)
		}
		return err
	}))

	r.Intercept(nil)
	n.want(name, "", "private")
	n.want(name, pulls.Never, "private")
}

func TestTheOldestLoginIsForgotten(t *testing.T) {
	limittest.Lower(t, &limits.ImageLogins, 2)
	n, r := newNode(t, Settings{}), imagetest.NewRegistry(t)
	name := r.Push("app:1", imageWith(t, "one"))
	protect(r, "a", "b", "c")
	n.want(name, "", "one", secret(r.Host, "a"))
	n.want(name, "", "one", secret(r.Host, "b"))
	n.want(name, pulls.Never, "one", secret(r.Host, "a"))
	n.want(name, "", "one", secret(r.Host, "c"))
	n.want(name, pulls.Never, "one", secret(r.Host, "b"))
	wantError(t, n.try(name, pulls.Never, secret(r.Host, "a")), "is not on the node")
}

func TestAManifestCannotClaimAPrivateLayer(t *testing.T) {
	t.Parallel()
	n, private, other := newNode(t, Settings{}), imagetest.NewRegistry(t), imagetest.NewRegistry(t)
	built, login := imageWith(t, "private"), secret(private.Host, "password")
	layer := layerDigest(built, 0)
	protect(private, "password")
	n.want(private.Push("app:1", built), "", "private", login)
	n.want(private.Push("sibling:1", imageWith(t, "private", "more")), "", "more", login)
	if gets := private.Requests("GET /v2/sibling/blobs/" + layer); gets != 0 {
		t.Errorf("a layer that the registry confirms was downloaded %d more times", gets)
	}

	// Each of these has the manifest and the config, but cannot send the layer.
	for r, headStatus := range map[*imagetest.Registry]int{other: http.StatusOK, private: http.StatusNotFound} {
		r.Intercept(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case !strings.Contains(request.URL.Path, layer):
				r.Handler.ServeHTTP(w, request)
			case request.Method == http.MethodHead:
				w.WriteHeader(headStatus)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		wantError(t, n.try(r.Push("claim:1", built), ""), "its layer "+layer, "404")
	}
	other.Intercept(nil)
	n.want(other.Host+"/claim:1", "", "private")
	if layers := n.count("layers"); layers != 2 {
		t.Errorf("%d layers are stored", layers)
	}
}

func TestTokensAreRenewedAndStayWithTheirHost(t *testing.T) {
	t.Parallel()
	n, r, built := newNode(t, Settings{}), imagetest.NewRegistry(t), imageWith(t, "one")
	name := r.Push("team/app", built)
	var generation, grants atomic.Int32
	var isOpen atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		isKnown := password == "password" || request.FormValue("refresh_token") == "identity" || isOpen.Load()
		if !isKnown || request.FormValue("scope") != "repository:team/app:pull" || request.FormValue("service") != "the, registry" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		grants.Add(1)
		fmt.Fprintf(w, `{"token":"%d"}`, generation.Load())
	}))
	defer service.Close()
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if token := request.Header.Get("Authorization"); token != "" {
			t.Errorf("the storage got %s", token)
		}
		r.Handler.ServeHTTP(w, request)
	}))
	defer storage.Close()
	r.Intercept(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Header.Get("Authorization") != fmt.Sprint("Bearer ", generation.Load()):
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+service.URL+`",service="the, registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(request.URL.Path, "blobs"):
			generation.Add(1)
			http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusTemporaryRedirect)
		default:
			r.Handler.ServeHTTP(w, request)
		}
	})
	wantError(t, n.try(name, "", secret(r.Host, "wrong")), "401 Unauthorized")
	n.want(name, "", "one", secret(r.Host, "password"))
	n.want(name, "", "one", fmt.Sprintf(`{"auths":{%q:{"identitytoken":"identity"}}}`, r.Host))
	wantError(t, n.try(name, ""), "401 Unauthorized")

	isOpen.Store(true)
	before := grants.Load()
	for range 5 {
		n.want(name, "", "one")
	}
	if more := grants.Load() - before; more > 2 {
		t.Errorf("five tasks without a login took %d tokens", more)
	}
}

func TestTheNodesOwnLoginsServeOnlyIfAllowed(t *testing.T) {
	if !testenv.InOwnProcess(t) {
		return
	}
	reaper, r, home := must(process.NewReaper()), imagetest.NewRegistry(t), t.TempDir()
	name, config := r.Push("app:1", imageWith(t, "one")), filepath.Join(home, "config.json")
	protect(r, "node-password")
	for helper, script := range map[string]string{
		"good":   `read server; test "$1 $server" = "get ` + r.Host + `" && echo "{\"Username\":\"ada\",\"Secret\":\"$KEPT\"}"`,
		"empty":  "echo credentials not found in native keychain; exit 1",
		"broken": "echo $KEPT; exit 3",
		"stuck":  "sleep 1000",
	} {
		check(t, os.WriteFile(filepath.Join(home, "docker-credential-"+helper), []byte("#!/bin/sh\n"+script), 0o755))
	}
	env := []string{"PATH=" + home + ":" + os.Getenv("PATH"), "KEPT=node-password", "DOCKER_CONFIG=" + home}
	try := func(content string, secrets ...string) error {
		check(t, os.WriteFile(config, []byte(content), 0o600))
		return configured(t, NewStore(ownIDs(), reaper), Settings{DockerConfig: config, Env: env}).try(name, "", secrets...)
	}
	check(t, try(secret(r.Host, "node-password")))
	wantError(t, configured(t, NewStore(ownIDs(), reaper), Settings{Env: env}).try(name, ""), "401 Unauthorized")
	check(t, try(fmt.Sprintf(`{"auths":{%q:{}},"credsStore":"good"}`, r.Host), secret(r.Host, "expired")))
	check(t, try(fmt.Sprintf(`{"credsStore":"broken","credHelpers":{%q:"good","other.test":"broken"}}`, r.Host)))
	wantError(t, try(`{}`, `{"auths":{},"credsStore":"good"}`), "needs imagePullSecrets")
	check(t, try("\ufeff"+`{"auths":null,"credsStore":"good"}`))
	wantError(t, try("\n"), "needs imagePullSecrets")
	wantError(t, try(`{}`, fmt.Sprintf(`{"auths":{%q:{}},"credsStore":"good"}`, r.Host)), "needs imagePullSecrets")
	wantError(t, try(`{"credsStore":"empty"}`), "needs imagePullSecrets")
	wantError(t, try(`{"credsStore":"absent"}`), "docker-credential-absent is not on the agent's PATH")
	wantError(t, try(`node-password`), config+" is not in the form")
	err := try(`{"credsStore":"broken"}`)
	wantError(t, err, "`docker-credential-broken get` exited with code 3")
	if strings.Contains(err.Error(), "node-password") {
		t.Errorf("the error quotes the helper: %v", err)
	}
	helperTimeout = 50 * time.Millisecond
	wantError(t, try(`{"credsStore":"stuck"}`), "docker-credential-stuck gave no answer")
	r.Intercept(nil)
	check(t, try(`{"credsStore":"broken"}`))
}
