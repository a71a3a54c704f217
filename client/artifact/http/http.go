// Package http is the store of artifacts that have a URL. It loads one with GET and saves one with PUT.
// Start with Open, which sets up the authentication.
package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/spec"
)

// webServer has nothing to close, since each of its connections serves one request.
type webServer struct {
	backend.Base
	url    *url.URL
	client *http.Client
	header http.Header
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
	next.Header.Del("Referer") // It would show the query, which may be secret, to the next server.
	return nil
}

func (s *webServer) Get(ctx context.Context, _ string) (backend.Content, error) {
	body, err := s.send(ctx, http.MethodGet, nil)
	return backend.Content{ReadCloser: body}, err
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
	answer, err := s.send(ctx, http.MethodPut, io.NewSectionReader(spool, 0, size))
	if err != nil {
		return err
	}
	return answer.Close()
}

// send makes a request to the artifact's URL, and returns the body of a successful response.
func (s *webServer) send(ctx context.Context, method string, body *io.SectionReader) (io.ReadCloser, error) {
	if auth := s.Request.HTTP.Auth; auth != nil && auth.OAuth2 != nil {
		token, err := s.fetchToken(ctx, auth.OAuth2)
		if err != nil {
			return nil, fmt.Errorf("http.auth.oauth2: %w", err)
		}
		s.header.Set("Authorization", "Bearer "+token)
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url.String(), nil)
	if err != nil {
		return nil, redact.URL(err)
	}
	request.Header = s.header
	request.Host = cmp.Or(s.header.Get("Host"), request.Host)
	if body != nil && body.Size() > 0 {
		// A redirect sends the body again.
		fromStart := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(body, 0, body.Size())) }
		request.Body, request.ContentLength = fromStart(), body.Size()
		request.GetBody = func() (io.ReadCloser, error) { return fromStart(), nil }
	}
	// Messages leave out the URL's user and query, which may be secret.
	shown := s.url.Scheme + "://" + s.url.Host + s.url.EscapedPath()
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, shown, redact.URL(err))
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	_ = response.Body.Close()
	if method == http.MethodGet && response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%w: %s answered %s", backend.ErrAbsent, shown, response.Status)
	}
	return nil, fmt.Errorf("%s %s: the server answered %s", method, shown, response.Status)
}

// fetchToken gets an access token by OAuth 2's client credentials grant.
func (s *webServer) fetchToken(ctx context.Context, grant *spec.OAuth2) (string, error) {
	const maxReplyBytes = 1 << 20
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(grant.Scopes) > 0 {
		form.Set("scope", strings.Join(grant.Scopes, " "))
	}
	for _, param := range grant.EndpointParams {
		form.Add(param.Key, param.Value)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.SecretLine(grant.TokenURLSecret), strings.NewReader(form.Encode()))
	if err != nil {
		return "", redact.URL(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(url.QueryEscape(s.SecretLine(grant.ClientIDSecret)), url.QueryEscape(s.SecretLine(grant.ClientSecretSecret)))
	response, err := s.client.Do(request)
	if err != nil {
		return "", redact.URL(err)
	}
	defer response.Body.Close()
	var reply struct {
		Token string `json:"access_token"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply); err != nil || reply.Token == "" {
		return "", fmt.Errorf("the server answered %s, with no token", response.Status)
	}
	return reply.Token, nil
}
