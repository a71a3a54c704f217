package ui

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(path string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	handler := Handler(request)
	if handler == nil {
		return nil
	}
	handler.ServeHTTP(reply, request)
	return reply
}

func TestFilesComeWithTheirTypeAndThePolicy(t *testing.T) {
	for path, want := range map[string]string{
		"/ui/": "text/html", "/ui/workflow/a/b.js": "text/html", "/ui/assets/main.js": "text/javascript", "/ui/assets/css/theme.css": "text/css",
	} {
		reply := get(path)
		header := reply.Header()
		if reply.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), want) || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", path, reply.Code, header)
		}
		if again := get(path, "If-None-Match", header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s was sent again: %d", path, again.Code)
		}
	}
	for _, path := range []string{"/ui/assets/none.js", "/ui/assets/css", "/ui/assets/../../ui.go"} {
		if reply := get(path); reply.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, reply.Code)
		}
	}
}

func TestOtherAddressesLeadToPages(t *testing.T) {
	for from, to := range map[string]string{"/": "/ui/", "/ui": "/ui/", "/workflows/team/w?tab=workflow": "/ui/workflow/team/w"} {
		if got := get(from).Header().Get("Location"); got != to {
			t.Errorf("%s leads to %q, not %s", from, got, to)
		}
	}
	if get("/v1/workflows") != nil || Handler(httptest.NewRequest(http.MethodPost, Root, nil)) != nil {
		t.Error("the UI took a request of the API's")
	}
}
