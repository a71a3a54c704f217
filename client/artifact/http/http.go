// Package http is the store of artifacts that have a URL. It loads one with GET and saves one with PUT.
// Start with Open, which sets up the authentication. request.go sends and repeats requests, and download.go resumes a broken body.
package http

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/weirflow/weir/client/artifact/backend"
)

// webServer serves one transfer. It has nothing to close, since each of its connections serves one request.
type webServer struct {
	backend.Base
	url    *url.URL
	client *http.Client
	header http.Header
	// grant is nil unless the artifact uses OAuth 2.
	grant  *clientcredentials.Config
	failed failures
	// furthest is the most bytes that a download has brought. Only getting further counts as progress.
	furthest int64
}

// Open returns the backend of an artifact that has a URL. It sends no request yet.
func Open(base backend.Base) (backend.Backend, error) {
	source := base.Request.HTTP
	address, err := url.Parse(source.URL)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" {
		return nil, errors.New("http.url is not an http or https URL")
	}
	transport := base.NewTransport()
	transport.DisableKeepAlives = true
	s := &webServer{Base: base, url: address, client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}, header: http.Header{}}
	for _, header := range source.Headers {
		s.header.Add(header.Name, header.Value)
	}
	if source.Auth == nil {
		return s, nil
	}
	if basic := source.Auth.BasicAuth; basic != nil {
		(&http.Request{Header: s.header}).SetBasicAuth(s.SecretLine(basic.UsernameSecret), s.SecretLine(basic.PasswordSecret))
	}
	if source.Auth.OAuth2 != nil {
		s.grant = s.newGrant(source.Auth.OAuth2)
	}
	if cert := source.Auth.ClientCert; cert != nil {
		pair, err := tls.X509KeyPair([]byte(s.Secret(cert.ClientCertSecret)), []byte(s.Secret(cert.ClientKeySecret)))
		if err != nil {
			return nil, fmt.Errorf("http.auth.clientCert: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return s, nil
}

// checkRedirect does not let an upload turn into a GET, whose success would look as if the artifact had been stored.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if next.Method != earlier[0].Method || len(earlier) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	// The only POST is for a token, and its form may hold the client's secret.
	if from := earlier[0].URL; next.Method == http.MethodPost && (next.URL.Host != from.Host || (from.Scheme == "https" && next.URL.Scheme != "https")) {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer") // It would show the query, which may be secret, to the next server.
	return nil
}

// Put writes to a temporary file first, since many servers refuse a body of unknown length.
func (s *webServer) Put(ctx context.Context, _ string, write func(io.Writer) error) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	spool, err := os.CreateTemp(s.Dir, "upload-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	if err := write(spool); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {s.ContentType(s.url.Path)}}
	// A URL that is presigned by version 2 of S3's scheme, which others copy, fails with any type that its signer did not give.
	if s.url.Query().Has("Signature") {
		header = nil
	}
	answer, err := s.send(ctx, http.MethodPut, header, io.NewSectionReader(spool, 0, size))
	if err != nil {
		return err
	}
	return answer.Body.Close()
}
