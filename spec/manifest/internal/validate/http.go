package validate

import (
	"net/url"
	"regexp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// httpToken is the form of a method and of a header's name.
var httpToken = regexp.MustCompile("^[-!#$%&'*+.^_`|~a-zA-Z0-9]+$")

func (s scope) http(t *template, at place) {
	h := t.HTTP
	require(at, "http", "url", t.effective.HTTP.URL)
	webAddress(h.URL, at.Field("url"))
	token(h.Method, "method", at.Field("method"))
	atMostOne(at, "http", "body", "bodyFrom")
	atLeast(at, "timeoutSeconds", h.TimeoutSeconds, 0)
	s.expression(at.Field("successCondition"), "request", "response")
	for i, entry := range h.Headers {
		at := at.Field("headers").Index(i)
		header(entry.Header, at)
		if from := entry.ValueFrom; from != nil {
			exactlyOne(at.Field("valueFrom"), "valueFrom", "secretKeyRef")
			keyRef(from.SecretKeyRef, at.Field("valueFrom"), "secretKeyRef")
		}
	}
}

func header(h spec.Header, at place) {
	require(at, "a header", "name", h.Name)
	token(h.Name, "header name", at.Field("name"))
}

func token(text, what string, at place) {
	if text != "" && !lang.HasTag(text) && !httpToken.MatchString(text) {
		at.Errorf("%q is not a valid HTTP %s", text, what)
	}
}

// webAddress does not quote the URL, which may hold a password.
func webAddress(text string, at place) {
	if text == "" || lang.HasTag(text) {
		return
	}
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		at.Errorf("the url is not valid: it needs http:// or https://, and a host")
	}
}
