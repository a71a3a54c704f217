package artifact

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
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

func web(url string, packing structs.Packing, headers ...spec.Header) structs.Artifact {
	return structs.Artifact{Location: structs.Location{HTTP: &spec.HTTPArtifact{URL: url, Headers: headers}}, Packing: packing}
}

// impatient returns a Store that hardly waits before it repeats a request.
func impatient(t *testing.T) *Store {
	s := Open(t.TempDir())
	s.backoff = time.Microsecond
	return s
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
	s := impatient(t)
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

func TestHTTPOutputsHaveAContentType(t *testing.T) {
	types := make(chan string, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { types <- strings.Join(r.Header["Content-Type"], ",") })
	for _, c := range []struct {
		at          structs.Artifact
		entry, want string
	}{
		{web(url+"/a.pdf", structs.PackingUnstated), "a=1", "application/gzip"},
		{web(url+"/a", structs.PackingZip), "a=1", "application/zip"},
		{web(url+"/a.pdf", structs.PackingNone), "d/", "application/x-tar"},
		{web(url+"/a.pdf?X-Amz-Signature=v4", structs.PackingNone), "a=1", "application/pdf"},
		{web(url+"/a.pdf?Signature=v2", structs.PackingNone), "a=1", ""},
		{web(url+"/a", structs.PackingNone), "a=", "application/octet-stream"},
		{web(url+"/a", structs.PackingTar, spec.Header{Name: "content-type", Value: "my/own"}), "a=1", "my/own"},
	} {
		must(Open(t.TempDir()).Save(t.Context(), &structs.ArtifactOutput{Artifact: c.at}, tarball(c.entry)))
		if got := <-types; got != c.want {
			t.Errorf("%s went to %s as %q, want %q", c.entry, c.at.HTTP.URL, got, c.want)
		}
	}
}

// encoded answers with a body under a Content-Encoding, whatever the request accepts.
func encoded(coding, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", coding)
		_, _ = io.WriteString(w, body)
	}
}

func TestHTTPUndoesAContentEncoding(t *testing.T) {
	const unstated, none = structs.PackingUnstated, structs.PackingNone
	pack := func(text string) string { return gzipped(bytes.NewBufferString(text)) }
	s, plain, unpacked := Open(t.TempDir()), tarball("d/a=1").String(), []string{"in/", "in/a=1"}
	for name, c := range map[string]struct {
		path, coding, body string
		packing            structs.Packing
		want               []string
	}{
		"a text":               {"/a.csv", "gzip", pack("text"), unstated, []string{"in=text"}},
		"a text named .gz":     {"/a.csv.gz", "gzip", pack("text"), none, []string{"in=text"}},
		"another spelling":     {"/a", "X-Gzip,aws-chunked", pack("te") + pack("xt"), none, []string{"in=text"}},
		"no compression":       {"/a", "UTF-8", "text", unstated, []string{"in=text"}},
		"nothing":              {"/a", "gzip", "", unstated, []string{"in="}},
		"a zip file":           {"/a.zip", "gzip", pack(zipped("d/a=1")), structs.PackingZip, unpacked},
		"a .tar.gz":            {"/a.tar.gz", "gzip", pack(plain), unstated, unpacked},
		"a .tgz, left packed":  {"/a.tgz?v=1", "gzip", pack(plain), none, []string{"in=" + pack(plain)}},
		"a .tgz, packed twice": {"/a.tgz", "gzip", pack(pack(plain)), unstated, unpacked},
		"twice, left packed":   {"/a.tgz", "gzip", pack(pack(plain)), none, []string{"in=" + pack(plain)}},
		"a nameless tarball":   {"/7", "gzip", pack(plain), unstated, unpacked},
		"nameless, left alone": {"/7", "gzip", pack(plain), none, []string{"in=" + plain}},
		"a .tar":               {"/a.tar", "gzip", pack(plain), unstated, []string{"in=" + plain}},
		"a .tar, to unpack":    {"/a.tar", "gzip", pack(plain), structs.PackingTar, unpacked},
	} {
		t.Run(name, func(t *testing.T) {
			wantLoad(t, s, input(web(serve(t, encoded(c.coding, c.body))+c.path, c.packing)), c.want...)
		})
	}
	packed := pack(noise(1000))
	for _, c := range [][3]string{
		{"br", "?", "Content-Encoding br"}, {"gzip, gzip", pack(packed), "only gzip is decoded"}, {"gzip", "a plain text", "is not gzip"},
		{"gzip", packed[:len(packed)-9], "unexpected EOF"},
	} {
		url := serve(t, encoded(c[0], c[1]))
		wantRefusal(t, s, input(web(url, unstated)), c[2])
		wantLoad(t, s, input(web(url, none, spec.Header{Name: "accept-encoding", Value: c[0]})), "in="+c[1])
	}
	wantEdge(t, &limits.ArtifactBytes, 5000, tryLoad(t, s, input(web(serve(t, encoded("gzip", pack(strings.Repeat("x", 5000)))), none))))
	wantEdge(t, &limits.ArtifactBytes, len(pack(""))+5000, tryLoad(t, s, input(web(serve(t, encoded("gzip", pack("")+strings.Repeat("\x00", 5000))), none))))
}

func TestHTTPAsksForNoCodingUnlessTheArtifactDoes(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["Accept-Encoding"]) })
	wantLoad(t, Open(t.TempDir()), input(web(url, 0)), "in=[identity]")
	wantLoad(t, Open(t.TempDir()), input(web(url, 0, spec.Header{Name: "Accept-Encoding", Value: "br"})), "in=[br]")
}

func TestHTTPGivesBackWhatATaskSavedUnderAnyLabel(t *testing.T) {
	s, file := Open(t.TempDir()), gzipped(bytes.NewBufferString("text"))
	for _, body := range []string{file, gzipped(bytes.NewBufferString(file))} {
		out := &structs.ArtifactOutput{Artifact: web(serve(t, encoded("gzip", body)), structs.PackingNone)}
		wantLoad(t, s, input(must(s.Save(t.Context(), out, tarball("a="+file)))), "in="+file)
	}
}

func with(key, value string) structs.Credentials {
	more := maps.Clone(secrets)
	more[key] = value
	return more
}

func certificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
