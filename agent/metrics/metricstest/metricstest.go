// Package metricstest reads scrapes for tests.
package metricstest

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// Samples are a scrape's values by series, which is spelt as in the scrape: name{label="value"}.
type Samples map[string]float64

// Scrape reads the metrics that a handler serves.
func Scrape(t testing.TB, handler http.Handler) Samples {
	t.Helper()
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://127.0.0.1/metrics", nil))
	return Parse(t, reply.Body.String())
}

// Parse reads Prometheus's text format.
func Parse(t testing.TB, text string) Samples {
	t.Helper()
	samples := Samples{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		at := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[at+1:]), 64)
		if at < 0 || err != nil {
			t.Fatalf("not a sample: %s", line)
		}
		samples[line[:at]] = value
	}
	return samples
}

// Expect fails the test for each series that is absent or has another value.
func (s Samples) Expect(t testing.TB, want Samples) {
	t.Helper()
	for series, value := range want {
		if got, present := s[series]; !present {
			t.Errorf("%s is absent", series)
		} else if got != value {
			t.Errorf("%s is %v, want %v", series, got, value)
		}
	}
}

// Count is the number of series that begin with prefix.
func (s Samples) Count(prefix string) (n int) {
	for series := range s {
		if strings.HasPrefix(series, prefix) {
			n++
		}
	}
	return n
}
