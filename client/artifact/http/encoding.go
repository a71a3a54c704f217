package http

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/artifact/gunzip"
	"github.com/weirflow/weir/structs"
)

// compressions are the values of Content-Encoding that stand for one. Servers send others too, such as
// utf-8 and aws-chunked, with a body that needs no decoding.
var compressions = []string{"gzip", "deflate", "compress", "br", "zstd"}

// codingOf lists the compressions that a response's body has been through, with commas between them.
func codingOf(response *http.Response) string {
	var found []string
	for word := range strings.SplitSeq(strings.Join(response.Header.Values("Content-Encoding"), ","), ",") {
		if name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(word)), "x-"); slices.Contains(compressions, name) {
			found = append(found, name)
		}
	}
	return strings.Join(found, ", ")
}

// decode undoes a response's Content-Encoding, which a server that stores its files compressed applies even unasked.
func (s *webServer) decode(response *http.Response, body *bufio.Reader) (io.Reader, error) {
	const instead = "to load it as it is sent, give it an Accept-Encoding header"
	coding := codingOf(response)
	if coding == "" || s.takesAsSent(response) {
		return body, nil
	}
	if coding != "gzip" {
		return nil, fmt.Errorf("%s has the Content-Encoding %.80s, and only gzip is decoded: %s", s.shownURL(), coding, instead)
	}
	tarball, err := gunzip.HoldsTarball(body)
	if err != nil || body.Buffered() == 0 || (tarball && s.wantsGzippedTarball()) {
		return body, err
	}
	file, err := gunzip.NewReader(body)
	if err != nil {
		return nil, fmt.Errorf("%s has the Content-Encoding gzip, but is not gzip (%w): %s", s.shownURL(), err, instead)
	}
	return file, nil
}

// takesAsSent reports whether the body is wanted with its coding. As in Argo, it is if the artifact's own headers choose a coding
// or a range. It also is if it has the size with which a task saved it, since the server then only labels what it was given.
func (s *webServer) takesAsSent(response *http.Response) bool {
	saved := s.Request.SHA256 != "" && response.ContentLength == s.Request.Bytes
	return saved || s.header.Get("Accept-Encoding") != "" || s.header.Get("Range") != ""
}

// wantsGzippedTarball reports whether a tarball's gzip belongs to the file. Many servers describe a .tar.gz
// as a tarball with the Content-Encoding gzip, and once decoded it would be neither unpacked nor what its name says.
func (s *webServer) wantsGzippedTarball() bool {
	extension, packing := strings.ToLower(path.Ext(s.url.Path)), s.Request.Packing
	return extension == ".gz" || extension == ".tgz" || packing == structs.PackingTar || (packing == structs.PackingUnstated && extension != ".tar")
}
