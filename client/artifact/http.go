package artifact

import (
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

	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// site is a URL, with what it takes to be let in. Each connection serves one request, so there is nothing to close.
type site struct {
	client *http.Client
	url    *url.URL
	header http.Header
}

func (s *Store) openSite(ctx context.Context, source *spec.HTTPArtifact, credentials structs.Credentials) (*site, error) {
	address, err := url.Parse(source.URL)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" {
		return nil, errors.New("http.url is not an http or https URL")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	transport := s.newTransport(config)
	transport.DisableKeepAlives = true
	at := &site{client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}, url: address, header: http.Header{}}
	for _, header := range source.Headers {
		at.header.Add(header.Name, header.Value)
	}
	if source.Auth == nil {
		return at, nil
	}
	keys := &keyring{values: credentials}
	if basic := source.Auth.BasicAuth; basic != nil {
		(&http.Request{Header: at.header}).SetBasicAuth(keys.line(basic.UsernameSecret), keys.line(basic.PasswordSecret))
	}
	if cert := source.Auth.ClientCert; cert != nil {
		pair, err := tls.X509KeyPair([]byte(keys.get(cert.ClientCertSecret)), []byte(keys.get(cert.ClientKeySecret)))
		if err != nil && keys.err == nil {
			return nil, fmt.Errorf("http.auth.clientCert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if grant := source.Auth.OAuth2; grant != nil {
		token, err := at.token(ctx, grant, keys)
		if err != nil {
			return nil, fmt.Errorf("http.auth.oauth2: %w", err)
		}
		at.header.Set("Authorization", "Bearer "+token)
	}
	return at, keys.err
}

// checkRedirect does not let an upload become a GET, whose success would say that it was stored.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 10
	if next.Method != earlier[0].Method || len(earlier) >= mostRedirects {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer") // it would tell the next server the query
	return nil
}

func (at *site) token(ctx context.Context, grant *spec.OAuth2, keys *keyring) (string, error) {
	const replyBytes = 1 << 20
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(grant.Scopes) > 0 {
		form.Set("scope", strings.Join(grant.Scopes, " "))
	}
	for _, param := range grant.EndpointParams {
		form.Add(param.Key, param.Value)
	}
	address, id, secret := keys.line(grant.TokenURLSecret), keys.line(grant.ClientIDSecret), keys.line(grant.ClientSecretSecret)
	if keys.err != nil {
		return "", keys.err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", redact.URL(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(url.QueryEscape(id), url.QueryEscape(secret))
	response, err := at.client.Do(request)
	if err != nil {
		return "", redact.URL(err)
	}
	defer response.Body.Close()
	var reply struct {
		Token string `json:"access_token"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, replyBytes)).Decode(&reply) != nil || reply.Token == "" {
		return "", fmt.Errorf("the server answered %s, with no token", response.Status)
	}
	return reply.Token, nil
}

// String leaves out the user and the query, which may be secret.
func (at *site) String() string { return at.url.Scheme + "://" + at.url.Host + at.url.EscapedPath() }

// do returns the body of a successful response.
func (at *site) do(ctx context.Context, method string, body *io.SectionReader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, at.url.String(), nil)
	if err != nil {
		return nil, redact.URL(err)
	}
	request.Header = at.header
	if host := at.header.Get("Host"); host != "" {
		request.Host = host
	}
	if body != nil && body.Size() > 0 {
		fromStart := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(body, 0, body.Size())) }
		request.Body, request.ContentLength = fromStart(), body.Size()
		request.GetBody = func() (io.ReadCloser, error) { return fromStart(), nil }
	}
	response, err := at.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, at, redact.URL(err))
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	_ = response.Body.Close() // the status says enough
	if method == http.MethodGet && response.StatusCode == http.StatusNotFound {
		return nil, absentf("%s answered %s", at, response.Status)
	}
	return nil, fmt.Errorf("%s %s: the server answered %s", method, at, response.Status)
}

func (l *loading) fetchHTTP(ctx context.Context, a *structs.Artifact) (string, error) {
	body, err := l.openHTTP(ctx, a.HTTP, a.SubPath)
	if err != nil {
		return "", err
	}
	defer body.Close()
	if a.SubPath != "" {
		a = &structs.Artifact{Packing: a.Packing}
	}
	return l.receive(ctx, a, body)
}

func (l *loading) openHTTP(ctx context.Context, source *spec.HTTPArtifact, below string) (io.ReadCloser, error) {
	at, err := l.store.openSite(ctx, source, l.credentials)
	if err != nil {
		return nil, err
	}
	if below != "" {
		at.url.Path, at.url.RawPath = strings.TrimSuffix(at.url.Path, "/")+"/"+below, ""
	}
	return at.do(ctx, http.MethodGet, nil)
}

// put goes by way of the disk, since many servers refuse a body of unknown length.
func (s *Store) put(ctx context.Context, out *structs.ArtifactOutput, write func(io.Writer) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	spool, err := os.CreateTemp(s.dir, "upload-")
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
	at, err := s.openSite(ctx, out.HTTP, out.Credentials)
	if err != nil {
		return err
	}
	answer, err := at.do(ctx, http.MethodPut, io.NewSectionReader(spool, 0, size))
	if err != nil {
		return err
	}
	return answer.Close()
}
