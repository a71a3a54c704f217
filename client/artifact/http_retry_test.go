package artifact

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// inTurn answers each request with the next handler. It fails the test unless there is just one request for each.
func inTurn(t *testing.T, handlers ...http.HandlerFunc) string {
	var asked atomic.Int32
	t.Cleanup(func() {
		if got := int(asked.Load()); got != len(handlers) {
			t.Errorf("there were %d requests, want %d", got, len(handlers))
		}
	})
	return serve(t, func(w http.ResponseWriter, r *http.Request) { handlers[min(int(asked.Add(1)), len(handlers))-1](w, r) })
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// fileOf serves a text, and ranges of it.
func fileOf(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

func withHeader(name, value string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(name, value)
		handler(w, r)
	}
}

// halfOf drops the connection in the middle of a short body.
func halfOf(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { handler(breaking{w}, r) }
}

// askedFor fails a request with another Range than want.
func askedFor(want string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != want {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		handler(w, r)
	}
}

func TestHTTPRepeatsOnlyWhatMayPass(t *testing.T) {
	s := impatient(t)
	wantLoad(t, s, input(web(inTurn(t, hangUp, status(408), status(429), status(500), status(503), fileOf("text")), 0)), "in=text")
	for _, code := range []int{400, 401, 403, 404, 410, 501} {
		wantRefusal(t, s, input(web(inTurn(t, status(code)), 0)), http.StatusText(code))
	}
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for url, want := range map[string]string{untrusted.URL: "certificate", strings.Replace(inTurn(t), "http", "https", 1): "gave HTTP response"} {
		_, err := load(t, s, input(web(url, 0)))
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "another try") {
			t.Errorf("it was repeated: %v", err)
		}
	}

	url := inTurn(t, status(502), hangUp, func(_ http.ResponseWriter, r *http.Request) {
		if got := string(must(io.ReadAll(r.Body))); got != "text" {
			t.Errorf("the last upload has %q", got)
		}
	})
	must(s.Save(t.Context(), &structs.ArtifactOutput{Artifact: web(url, structs.PackingNone)}, tarball("a=text")))
}

func TestHTTPGivesUp(t *testing.T) {
	s, whole := impatient(t), fileOf("text")
	for _, failure := range []http.HandlerFunc{status(503), halfOf(whole)} {
		wantEdge(t, &limits.ArtifactTries, 3, func() error {
			handlers := []http.HandlerFunc{failure, failure, whole}[:limits.ArtifactTries.Max]
			return tryLoad(t, s, input(web(inTurn(t, handlers...), 0)))()
		})
	}
	in := input(web(inTurn(t, withHeader("Retry-After", "3600", status(429))), 0))
	in.Optional = true
	wantRefusal(t, s, in, "429 Too Many Requests, and another try, in 1h0m0s, would be over 5m0s")
}

func TestAStopInterruptsTheWaitForAnotherTry(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	url := inTurn(t, withHeader("Retry-After", "280", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		time.AfterFunc(20*time.Millisecond, func() { stop(errors.New("stopped")) })
	}))
	_, err := impatient(t).Load(ctx, 9, input(web(url, 0)), rootAt(t, t.TempDir()), "in")
	wantError(t, err, "stopped")
}

func TestHTTPNeverMixesVersionsOfABrokenBody(t *testing.T) {
	tagged := func(etag, text string) http.HandlerFunc { return withHeader("ETag", etag, fileOf(text)) }
	old, fresh := tagged(`"1"`, "oldoldol"), tagged(`"2"`, "newnewne")
	without := func(header string, handler http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del(header)
			handler(w, r)
		}
	}
	fromStart := func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", "bytes=0-3")
		old(w, r)
	}
	chunked := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "oldoldol") }
	for name, handlers := range map[string][]http.HandlerFunc{
		"it resumes":           {halfOf(fresh), status(503), askedFor("bytes=4-", halfOf(fresh)), askedFor("bytes=6-", fresh)},
		"the file changed":     {halfOf(old), fresh, askedFor("", fresh)},
		"If-Range is ignored":  {halfOf(old), without("If-Range", fresh), askedFor("", fresh)},
		"Range is ignored":     {halfOf(fresh), without("Range", fresh), askedFor("", fresh)},
		"Range is refused":     {halfOf(old), status(416), askedFor("", fresh)},
		"another range comes":  {halfOf(old), fromStart, askedFor("", fresh)},
		"another coding comes": {halfOf(old), withHeader("Content-Encoding", "gzip", old), askedFor("", fresh)},
		"there is no ETag":     {halfOf(fileOf("oldoldol")), askedFor("", fresh)},
		"the ETag is weak":     {halfOf(tagged(`W/"1"`, "oldoldol")), askedFor("", tagged(`W/"1"`, "newnewne"))},
		"there is no length":   {halfOf(withHeader("ETag", `"1"`, chunked)), askedFor("", fresh)},
	} {
		t.Run(name, func(t *testing.T) { wantLoad(t, impatient(t), input(web(inTurn(t, handlers...), 0)), "in=newnewne") })
	}
	own := web(inTurn(t, halfOf(old), fresh), 0, spec.Header{Name: "Range", Value: "bytes=2-5"})
	wantLoad(t, impatient(t), input(own), "in=wnew")
	packed := withHeader("ETag", `"1"`, func(w http.ResponseWriter, r *http.Request) {
		fileOf(gzipped(bytes.NewBufferString("text")))(labelled{w}, r)
	})
	wantLoad(t, impatient(t), input(web(inTurn(t, halfOf(packed), packed), 0)), "in=text")
}

// labelled adds a Content-Encoding at the last moment, since http.ServeContent would otherwise leave out the length.
type labelled struct{ http.ResponseWriter }

func (l labelled) WriteHeader(code int) {
	l.Header().Set("Content-Encoding", "gzip")
	l.ResponseWriter.WriteHeader(code)
}

func TestProgressEarnsMoreTries(t *testing.T) {
	limittest.Lower(t, &limits.ArtifactTries, 2)
	whole := withHeader("ETag", `"1"`, fileOf("0123456789abcdef"))
	wantLoad(t, impatient(t), input(web(inTurn(t, halfOf(whole), halfOf(whole), halfOf(whole), whole), 0)), "in=0123456789abcdef")
}

func TestADownloadThatBeginsAgainLeavesAndCountsNothing(t *testing.T) {
	const size = 400_000
	limittest.Lower(t, &limits.ArtifactBytes, size+size/4)
	s, random := impatient(t), make([]byte, size/2)
	must(rand.Read(random))
	entry := "b=" + hex.EncodeToString(random)
	// The first answer breaks off just before its end, when nearly all of it has been unpacked.
	stale := gzipped(tarball("stale=1", entry))
	almost := withHeader("Content-Length", fmt.Sprint(len(stale)), func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, stale[:len(stale)-1]) })
	wantLoad(t, s, input(web(inTurn(t, almost, fileOf(gzipped(tarball("a=1", entry)))), 0)), "in/", "in/a=1", "in/"+entry)
}
