package http

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/gunzip"
	"github.com/weirflow/weir/structs/limits"
)

// getHeader asks for the file as it is, since a request without Accept-Encoding allows any coding.
func getHeader() http.Header { return http.Header{"Accept-Encoding": {"identity"}} }

func (s *webServer) Get(ctx context.Context, _ string) (backend.Content, error) {
	response, err := s.send(ctx, http.MethodGet, getHeader(), nil) //nolint:bodyclose // the download closes it
	if err != nil {
		return backend.Content{}, err
	}
	d := &download{ctx: ctx, server: s, first: response, body: response.Body}
	file, err := s.decode(response, bufio.NewReaderSize(d, gunzip.PeekBytes))
	if err != nil {
		_ = d.Close()
		return backend.Content{}, err
	}
	return backend.Content{ReadCloser: readCloser{file, d}}, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// download reads the body of one version of a file. If the connection breaks it asks for the rest,
// and fails with backend.ErrRestart unless the server proves that it sends just that.
type download struct {
	ctx    context.Context
	server *webServer
	// first is the response that began the download, and body is that of the latest.
	first  *http.Response
	body   io.ReadCloser
	offset int64
	// err is what ended the download.
	err error
}

func (d *download) Close() error { return d.body.Close() }

func (d *download) Read(p []byte) (n int, _ error) {
	for n == 0 && d.err == nil && len(p) > 0 {
		n, d.err = d.read(p)
	}
	return n, d.err
}

func (d *download) read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if d.offset > d.server.furthest {
		d.server.furthest, d.server.failed = d.offset, failures{}
	}
	// The caller counts only what is decoded, and that can be little of an endless body.
	if err := limits.ArtifactBytes.Check("its size", int(d.offset)); err != nil {
		return 0, err
	}
	switch {
	case d.offset == d.first.ContentLength:
		return n, io.EOF
	case err == nil, err == io.EOF && d.first.ContentLength < 0:
		return n, err
	}
	return n, d.resume(fmt.Errorf("GET %s: the body broke off after %d bytes: %w", d.server.shownURL(), d.offset, err))
}

// resume replaces a broken body with the rest of the same version. Only a strong ETag tells versions apart byte for byte.
func (d *download) resume(cause error) error {
	_ = d.body.Close()
	if err := d.server.backOff(d.ctx, transientError{error: cause}); err != nil {
		return err
	}
	etag, size := d.first.Header.Get("ETag"), d.first.ContentLength
	if !strings.HasPrefix(etag, `"`) || size < 0 || d.first.StatusCode != http.StatusOK {
		return backend.ErrRestart
	}
	header := getHeader()
	header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	header.Set("If-Range", etag)
	rest, err := d.server.send(d.ctx, http.MethodGet, header, nil) //nolint:bodyclose // the download closes it
	if isTransient(err) {
		return err
	}
	if err != nil {
		return backend.ErrRestart // The server may refuse only the range.
	}
	d.body = rest.Body
	// Some servers ignore If-Range, so the answer has to show the version itself.
	if rest.StatusCode != http.StatusPartialContent || rest.Header.Get("ETag") != etag || codingOf(rest) != codingOf(d.first) ||
		rest.Header.Get("Content-Range") != fmt.Sprintf("bytes %d-%d/%d", d.offset, size-1, size) {
		return backend.ErrRestart
	}
	return nil
}
