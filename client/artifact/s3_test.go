package artifact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// partBytes is the size of an upload's parts after useSmallParts.
const partBytes = 5 << 20

// useSmallParts lowers the limit from which the size of a part follows.
func useSmallParts(t *testing.T) { limittest.Lower(t, &limits.ArtifactBytes, 1<<30) }

// objectStore is an S3 server, and a node that uses it.
type objectStore struct {
	*Store
	t           *testing.T
	source      spec.S3Artifact
	credentials structs.Credentials
	// transport trusts the server.
	transport http.RoundTripper
}

func newObjectStore(t *testing.T, endpoint string) *objectStore {
	return &objectStore{Store: Open(t.TempDir()), t: t, credentials: secrets, source: spec.S3Artifact{
		Endpoint: endpoint, Bucket: "things", AccessKeySecret: userRef, SecretKeySecret: passwordRef, CreateBucketIfNotPresent: &spec.CreateBucket{},
	}}
}

// fakeS3 passes each request through watch, which may change how it is answered.
func fakeS3(t *testing.T, watch func(http.ResponseWriter, *http.Request) http.ResponseWriter) *objectStore {
	fake := gofakes3.New(s3mem.New()).Server()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if watch != nil {
			w = watch(w, r)
		}
		fake.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	o := newObjectStore(t, server.Listener.Addr().String())
	o.source.CASecret, o.credentials = &spec.KeyRef{Name: "s", Key: "ca"}, with("s/ca", certificateOf(server))
	o.transport = server.Client().Transport
	return o
}

func seaweedS3(t *testing.T) *objectStore {
	binary := os.Getenv("WEIR_TEST_WEED")
	if binary == "" {
		testenv.Lacks(t, "SeaweedFS", errors.New("WEIR_TEST_WEED does not name its weed binary"))
	}
	args := []string{
		"server", "-s3", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0",
		"-filer.localSocket=" + t.TempDir() + "/f", "-s3.localSocket=" + t.TempDir() + "/s",
	}
	var reserved []net.Listener
	for _, part := range []string{"s3", "master", "volume", "filer"} {
		for _, flag := range []string{"port", "port.grpc"} {
			reserved = append(reserved, must(net.Listen("tcp", "127.0.0.1:0")))
			args = append(args, fmt.Sprintf("-%s.%s=%d", part, flag, reserved[len(reserved)-1].Addr().(*net.TCPAddr).Port))
		}
	}
	for _, listener := range reserved {
		check(listener.Close())
	}
	var log bytes.Buffer
	weed := exec.CommandContext(t.Context(), binary, args...)
	weed.Dir, weed.Stdout, weed.Stderr = t.TempDir(), &log, &log
	weed.Env = []string{"AWS_ACCESS_KEY_ID=" + secrets["s/user"], "AWS_SECRET_ACCESS_KEY=" + secrets["s/password"], "TMPDIR=" + weed.Dir}
	check(weed.Start())
	t.Cleanup(func() {
		_ = weed.Wait()
		if t.Failed() {
			t.Logf("weed's log ends with: %s", log.Bytes()[max(log.Len()-1024, 0):])
		}
	})
	o := newObjectStore(t, reserved[0].Addr().String())
	o.source.Insecure = new(true)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		_, err := o.save("ready", structs.PackingNone, tarball("a=1"))
		if err == nil {
			return o
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (o *objectStore) at(key string) structs.Artifact {
	source := o.source
	source.Key = key
	return structs.Artifact{Location: structs.Location{S3: &source}}
}

func (o *objectStore) save(key string, packing structs.Packing, tarball io.Reader) (structs.Artifact, error) {
	out := &structs.ArtifactOutput{Artifact: o.at(key), Credentials: o.credentials}
	out.Packing = packing
	return o.Save(o.t.Context(), out, tarball)
}

func (o *objectStore) input(a structs.Artifact) *structs.ArtifactInput {
	in := input(a)
	in.Credentials = o.credentials
	return in
}

func (o *objectStore) order(a structs.Artifact) structs.ArtifactOrder {
	return structs.ArtifactOrder{Artifact: a, Credentials: o.credentials}
}

func (o *objectStore) read(a structs.Artifact) *bytes.Buffer {
	var stored bytes.Buffer
	for more := true; more; {
		reply := must(o.Read(o.t.Context(), &msg.ArtifactRequest{ArtifactOrder: o.order(a), Offset: int64(stored.Len())}))
		stored.Write(reply.Data)
		more = reply.More
	}
	return &stored
}

func TestS3(t *testing.T) {
	testenv.Slow(t)
	useSmallParts(t)
	t.Run("fake", func(t *testing.T) { exerciseS3(t, fakeS3(t, nil)) })
	t.Run("real", func(t *testing.T) {
		o := seaweedS3(t)
		exerciseS3(t, o)
		in := o.input(o.at("ready"))
		in.Optional, in.Credentials = true, with("s/password", "wrong")
		wantRefusal(t, o.Store, in, "signature")
	})
}

func exerciseS3(t *testing.T, o *objectStore) {
	for name, packing := range packings {
		for i, entries := range [][]string{{"in=text"}, {"in="}, {"in/"}, {"in/", "in/a b+é=1", "in/d/", "in/d/b="}} {
			saved := must(o.save(fmt.Sprint(name, "/", i), packing, tarball(entries...)))
			wantLoad(t, o.Store, o.input(saved), entries...)
			for range 2 {
				check(o.Delete(t.Context(), o.order(saved)))
			}
			if len(entries) > 1 || !saved.Folder {
				wantRefusal(t, o.Store, o.input(saved), "no such artifact: s3://things/"+saved.S3.Key)
			}
		}
	}

	large := noise(2*partBytes + 1<<20)
	file := must(o.save("large", structs.PackingNone, tarball("a="+large)))
	wantLoad(t, o.Store, o.input(file), "in="+large)
	if o.read(file).String() != large {
		t.Error("the chunks of an object differ from it")
	}
	must(o.save("large", structs.PackingNone, tarball("a=other")))
	wantRefusal(t, o.Store, o.input(file), "checksum does not match")

	entries := []string{"in/", "in/a=" + noise(3<<19), "in/d/", "in/d/b=2", "in/z=" + noise(1<<20)}
	folder := must(o.save("work/in", structs.PackingNone, tarball(entries...)))
	must(o.save("work/inner", structs.PackingNone, tarball("a=1")))
	for _, a := range []structs.Artifact{folder, o.at("work/in"), o.at("work/in/")} {
		wantLoad(t, o.Store, o.input(a), entries...)
		dir := t.TempDir()
		check(UnpackAt(o.read(a), dir+"/in"))
		wantTree(t, dir, entries...)
	}
	wantLoad(t, o.Store, o.input(structs.Artifact{Location: must(folder.Join("d"))}), "in/", "in/b=2")
	wantLoad(t, o.Store, o.input(structs.Artifact{Location: must(folder.Join("d/b"))}), "in=2")
	optional := o.input(o.at("work/i"))
	optional.Optional = true
	wantLoad(t, o.Store, optional)

	for key, whole := range map[string]*bytes.Buffer{"cut/file": tarball("a=" + large), "cut/folder": tarball("d/", "d/a=1", "d/b="+large)} {
		_, err := o.save(key, structs.PackingNone, io.MultiReader(io.LimitReader(whole, 2*partBytes), iotest.ErrReader(errors.New("cut off"))))
		wantError(t, err, "cut off")
	}
	for kind, link := range map[string]string{"symbolic": "d/l->a", "hard": "d/l=>d/a"} {
		_, err := o.save("cut/"+kind, structs.PackingNone, tarball("d/", "d/a=1", link))
		wantError(t, err, `"d/l" is a `+kind+" link")
	}
	wantRefusal(t, o.Store, o.input(o.at("cut")), "no such artifact")
	core := must(minio.NewCore(o.source.Endpoint, &minio.Options{
		Creds: credentials.NewStaticV4(secrets["s/user"], secrets["s/password"], ""), Secure: o.source.Insecure == nil, Transport: o.transport,
	}))
	if left, _ := core.ListMultipartUploads(t.Context(), o.source.Bucket, "", "", "", "", 10); len(left.Uploads) > 0 {
		t.Errorf("uploads were left: %v", left.Uploads)
	}
}

// oddReads hands its data over in pieces that do not add up to a part, as a pipe does.
type oddReads struct{ io.Reader }

func (r oddReads) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 30_011)]) }

// Cloudflare R2 refuses an upload unless all parts but the last have one size, and the last is no larger.
func TestS3PartsHaveOneSize(t *testing.T) {
	testenv.Slow(t)
	useSmallParts(t)
	sizes := make(chan int64, 10)
	o := fakeS3(t, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if r.URL.Query().Has("partNumber") {
			sizes <- r.ContentLength
		}
		return w
	})
	text := noise(2*partBytes + 1)
	for size, want := range map[int][]int64{partBytes: nil, 2 * partBytes: {partBytes, partBytes}, 2*partBytes + 1: {partBytes, partBytes, 1}} {
		entries := []string{"in/", "in/a=" + text[:size]}
		wantLoad(t, o.Store, o.input(must(o.save("in", structs.PackingNone, oddReads{tarball(entries...)}))), entries...)
		var got []int64
		for len(sizes) > 0 {
			got = append(got, <-sizes)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d bytes went in parts of %v, want %v", size, got, want)
		}
	}
}

func TestS3UploadsHaveAContentType(t *testing.T) {
	useSmallParts(t)
	var types sync.Map
	o := fakeS3(t, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if query := r.URL.Query(); query.Has("uploads") || (r.Method == http.MethodPut && !query.Has("partNumber")) {
			types.Store(strings.TrimPrefix(r.URL.Path, "/things/"), r.Header.Get("Content-Type"))
		}
		return w
	})
	must(o.save("packed.html", structs.PackingUnstated, tarball("a=1")))
	must(o.save("zipped", structs.PackingZip, tarball("a=1")))
	must(o.save("main.log", structs.PackingNone, tarball("a=1")))
	must(o.save("multipart.pdf", structs.PackingNone, tarball("a="+noise(partBytes+1))))
	must(o.save("site", structs.PackingNone, tarball("d/", "d/logo.PNG=1", "d/data=1")))
	for key, want := range map[string]string{
		"packed.html": "application/gzip", "zipped": "application/zip", "main.log": "text/plain; charset=utf-8",
		"multipart.pdf": "application/pdf", "site/logo.PNG": "image/png", "site/data": "application/octet-stream",
	} {
		if got, _ := types.Load(key); got != want {
			t.Errorf("%s has the type %v, want %s", key, got, want)
		}
	}
}

// breaking drops its connection in the middle of a body.
type breaking struct{ http.ResponseWriter }

func (b breaking) Write(p []byte) (int, error) {
	must(b.ResponseWriter.Write(p[:len(p)/2]))
	b.ResponseWriter.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func TestS3SendsItsOptionsAndResumes(t *testing.T) {
	var breaks atomic.Int32
	o := fakeS3(t, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if !strings.Contains(r.Header.Get("Authorization"), "/mars-1/s3/") || r.Header.Get("X-Amz-Security-Token") != "key" {
			t.Errorf("%s %s has the headers %v", r.Method, r.URL, r.Header)
		}
		switch {
		case r.URL.Path != "/things/a":
			return w
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") != "kms":
			t.Errorf("the upload has the headers %v", r.Header)
		case r.Method == http.MethodGet && breaks.Add(1) <= 2:
			return breaking{w}
		}
		return w
	})
	o.source.Region, o.source.SessionTokenSecret, o.source.AddressingStyle = "mars-1", userRef, "path"
	o.source.EncryptionOptions = &spec.S3Encryption{EnableEncryption: true, KMSKeyID: "kms", KMSEncryptionContext: `{"a": "b"}`}
	entry := "in=" + noise(100_000)
	wantLoad(t, o.Store, o.input(must(o.save("a", structs.PackingNone, tarball(entry)))), entry)
	if breaks.Load() != 3 {
		t.Errorf("it took %d requests, want 3", breaks.Load())
	}
}

func TestS3RefusesByName(t *testing.T) {
	o := fakeS3(t, nil)
	for want, change := range map[string]func(*spec.S3Artifact){
		"s3.useSDKCreds":        func(s *spec.S3Artifact) { s.UseSDKCreds = true },
		"s3.roleARN":            func(s *spec.S3Artifact) { s.RoleARN = "role" },
		"s3.addressingStyle":    func(s *spec.S3Artifact) { s.AddressingStyle = "odd" },
		"s3.caSecret":           func(s *spec.S3Artifact) { s.CASecret = userRef },
		"s3.key":                func(s *spec.S3Artifact) { s.Key = "../other" },
		"a bucket and a key":    func(s *spec.S3Artifact) { s.Key = "/" },
		"enableEncryption":      func(s *spec.S3Artifact) { s.EncryptionOptions = &spec.S3Encryption{KMSKeyID: "kms"} },
		"bucket does not exist": func(*spec.S3Artifact) {},
	} {
		in := o.input(o.at("a"))
		in.Optional = true
		change(in.Parts[0].S3)
		wantRefusal(t, o.Store, in, want)
	}
}
