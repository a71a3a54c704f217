package validate

import (
	"net/url"
	"regexp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// httpToken is the form of a method and of a header's name.
var httpToken = regexp.MustCompile("^[-!#$%&'*+.^_`|~a-zA-Z0-9]+$")

func (s scope) checkHTTP(t *template, at position) {
	h := t.HTTP
	require(at, "http", "url", t.effective.HTTP.URL)
	checkURL(h.URL, at.Field("url"))
	checkToken(h.Method, "method", at.Field("method"))
	checkAtMostOne(at, "http", "body", "bodyFrom")
	checkAtLeast(at, "timeoutSeconds", h.TimeoutSeconds, 0)
	s.checkExpression(at.Field("successCondition"), "request", "response")
	for i, entry := range h.Headers {
		at := at.Field("headers").Index(i)
		checkHeader(entry.Header, at)
		if from := entry.ValueFrom; from != nil {
			checkExactlyOne(at.Field("valueFrom"), "valueFrom", "secretKeyRef")
			checkKeyRef(from.SecretKeyRef, at.Field("valueFrom"), "secretKeyRef")
		}
	}
}

func checkHeader(h spec.Header, at position) {
	require(at, "a header", "name", h.Name)
	checkToken(h.Name, "header name", at.Field("name"))
}

func checkToken(text, what string, at position) {
	if text != "" && !lang.HasTag(text) && !httpToken.MatchString(text) {
		at.Errorf("%q is not a valid HTTP %s", text, what)
	}
}

// checkURL checks an http or https URL. Its message does not quote the URL, which may hold a password.
func checkURL(text string, at position) {
	if text == "" || lang.HasTag(text) {
		return
	}
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		at.Errorf("the url is not valid: it needs http:// or https://, and a host")
	}
}
