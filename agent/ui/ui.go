// Package ui serves the web UI. That is plain files with no build step, which read the public API like any other client.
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

// policy lets nothing load from elsewhere, and nothing run that is not one of these files. With trusted types required
// and none allowed, the browser itself refuses to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types does not depend on the machine's table, by which a script may be plain text.
var types = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

// WorkflowPath is the path of a workflow's page.
func WorkflowPath(namespace, name string) string {
	return Root + "workflow/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// Handler returns the handler of a request for a page or a file of the UI, and nil for any other.
// These hold nothing of the cluster's, so they need no token, and other sites may link to them.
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

// redirection also knows the pages of Argo's UI that Hera links to.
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

// serve gives every page the same file, whose script reads the address.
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
	header.Set("Content-Type", mime.FormatMediaType(types[path.Ext(name)], map[string]string{"charset": "utf-8"}))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// The browser asks each time, so an upgrade shows at once.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
