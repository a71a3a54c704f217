package http

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestHTTPShowsAClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.Organization[0])
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	base := backend.Base{Timeout: time.Minute}
	base.Request.HTTP = &spec.HTTPArtifact{URL: server.URL, Auth: &spec.HTTPAuth{ClientCert: &spec.ClientCert{
		ClientCertSecret: &spec.KeyRef{Name: "s", Key: "cert"}, ClientKeySecret: &spec.KeyRef{Name: "s", Key: "key"},
	}}}
	base.Request.Credentials = structs.Credentials{
		"s/cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"s/key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))})),
	}
	store := must(Open(base)).(*webServer)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	store.client.Transport.(*http.Transport).TLSClientConfig.RootCAs = roots
	content := must(store.Get(t.Context(), ""))
	defer content.Close()
	if got := string(must(io.ReadAll(content))); got != server.Certificate().Subject.Organization[0] {
		t.Errorf("the server saw a certificate of %q", got)
	}
}
