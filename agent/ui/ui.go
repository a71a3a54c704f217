// Package ui serves the web UI: the plain files in site, which have no build step and read the public API like any other client.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

//go:embed site
var site embed.FS

// Root is the path of the first page.
const Root = "/ui/"

// policy is the Content-Security-Policy. It lets nothing load from elsewhere, and nothing run but these files. It
// requires trusted types and allows none, so the browser itself refuses to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes replaces the machine's own table, which may call a script plain text.
var contentTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

func WorkflowPath(namespace, name string) string {
	return Root + "workflow/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// Handler returns the handler for a page or a file of the UI, and nil for any other request. These hold no
// data of the cluster, so they need no token, and other sites may link to them.
func Handler(r *http.Request) http.Handler {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return nil
	}
	if strings.HasPrefix(r.URL.Path, Root) {
		return http.HandlerFunc(serve)
	}
	if to := redirection(r.URL.Path); to != "" {
		return http.RedirectHandler(to, http.StatusFound)
	}
	return nil
}

// redirection returns the page that a path leads to, if any. That includes the paths of Argo's UI, to which Hera links.
func redirection(from string) string {
	switch parts := strings.Split(from, "/"); {
	case from == "/" || from == "/ui":
		return Root
	case len(parts) == 4 && parts[1] == "workflows":
		return WorkflowPath(parts[2], parts[3])
	case len(parts) == 4 && parts[1] == "cron-workflows":
		return Root + "schedules"
	}
	return ""
}

// serve sends an asset, or index.html for any page. Its script reads the address to choose the page.
func serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Root)
	if !strings.HasPrefix(name, "assets/") {
		name = "index.html"
	}
	data, err := site.ReadFile("site/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", mime.FormatMediaType(contentTypes[path.Ext(name)], map[string]string{"charset": "utf-8"}))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// The browser asks each time, so an upgrade shows at once.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
