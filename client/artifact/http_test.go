package artifact

import (
	"bytes"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

var (
	userRef     = &spec.KeyRef{Name: "s", Key: "user"}
	passwordRef = &spec.KeyRef{Name: "s", Key: "password"}
)

func hasPassword(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == secrets["s/user"] && password == secrets["s/password"]
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTPStoresAndLoads(t *testing.T) {
	var files sync.Map
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch file, found := files.Load(r.URL.Path); {
		case !hasPassword(r) || r.Header.Get("X-Team") != "a":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/d/out", http.StatusFound)
		case r.URL.Path == "/cut":
			w.Header().Set("Content-Length", "100")
		case r.Method == http.MethodPut && r.ContentLength >= 0:
			files.Store(r.URL.Path, must(io.ReadAll(r.Body)))
		case found:
			must(io.Copy(w, bytes.NewReader(file.([]byte))))
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	at := func(path string) structs.Artifact {
		auth := &spec.HTTPAuth{BasicAuth: &spec.BasicAuth{UsernameSecret: userRef, PasswordSecret: passwordRef}}
		return structs.Artifact{Location: structs.Location{HTTP: &spec.HTTPArtifact{URL: url + path, Headers: []spec.Header{{Name: "X-Team", Value: "a"}}, Auth: auth}}}
	}
	s := Open(t.TempDir())
	saved := must(s.Save(t.Context(), &structs.ArtifactOutput{Artifact: at("/d/out"), Credentials: secrets}, tarball("d/", "d/a=1")))
	for _, a := range []structs.Artifact{saved, at("/moved"), {Location: must(at("/d").Join("out"))}} {
		wantLoad(t, s, input(a), "in/", "in/a=1")
	}
	_, err := s.Save(t.Context(), &structs.ArtifactOutput{Artifact: at("/moved"), Credentials: secrets}, tarball("a=1"))
	wantError(t, err, "302 Found")
	wantRefusal(t, s, input(at("/cut")), "unexpected EOF")

	in := input(at("/missing?token=hush"))
	wantRefusal(t, s, in, "no such artifact: "+url+"/missing answered 404")
	in.Optional = true
	wantLoad(t, s, in)
	in.Parts[0].HTTP.Headers = nil
	wantRefusal(t, s, in, "403 Forbidden")
	in.Credentials = nil
	wantRefusal(t, s, in, `the key "user" of the Secret "s"`)
	in.Credentials = secrets
	in.Parts[0].HTTP.URL = "file:///nothing"
	wantRefusal(t, s, in, "not an http or https URL")
}

func TestHTTPGetsAnOAuth2Token(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" && hasPassword(r) {
			must(io.WriteString(w, `{"access_token": "`+r.FormValue("scope")+"-"+r.FormValue("audience")+`"}`))
		} else {
			must(io.WriteString(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
		}
	})
	in := input(structs.Artifact{Location: structs.Location{HTTP: &spec.HTTPArtifact{URL: url, Auth: &spec.HTTPAuth{OAuth2: &spec.OAuth2{
		ClientIDSecret: userRef, ClientSecretSecret: passwordRef, TokenURLSecret: &spec.KeyRef{Name: "s", Key: "url"},
		Scopes: []string{"read"}, EndpointParams: []spec.EndpointParam{{Key: "audience", Value: "files"}},
	}}}}})
	in.Credentials = with("s/url", url+"/token")
	wantLoad(t, Open(t.TempDir()), in, "in=read-files")
}

func with(key, value string) structs.Credentials {
	more := maps.Clone(secrets)
	more[key] = value
	return more
}

func certificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
