package format

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// listing is what the API showed, by route.
type listing map[string]json.RawMessage

func (l listing) forgetVersions() {
	for route, body := range l {
		l[route] = regexp.MustCompile(`"resourceVersion": "\d+",`).ReplaceAll(body, nil)
	}
}

func (s server) show(t *testing.T, route string) []byte {
	t.Helper()
	response, err := s.api.Do(t.Context(), http.MethodGet, route, nil, nil)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s, %v: %s", route, response.Status, err, body)
	}
	return body
}

// expect checks that the server shows all that was listed. It may show further keys.
func (s server) expect(t *testing.T, listed listing) {
	t.Helper()
	for route, body := range listed {
		var want, got any
		harness.Must(t, json.Unmarshal(body, &want))
		harness.Must(t, json.Unmarshal(s.show(t, route), &got))
		for _, difference := range harness.Differences(route+" ", want, got) {
			t.Error(difference)
		}
	}
}

func TestAListingMayOnlyGainKeys(t *testing.T) {
	for later, want := range map[string]int{
		`{"a": [1, {"b": "c", "new": 1}], "new": 2}`: 0,
		`{"a": [2, {"b": "c"}]}`:                     1,
		`{"a": [1, {}]}`:                             1,
		`{"a": [1, {"b": "c"}, 3]}`:                  1,
		`{"a": [{}, []]}`:                            2,
	} {
		var listed, shown any
		harness.Must(t, json.Unmarshal([]byte(`{"a": [1, {"b": "c"}]}`), &listed))
		harness.Must(t, json.Unmarshal([]byte(later), &shown))
		if got := harness.Differences("", listed, shown); len(got) != want {
			t.Errorf("%s differs in %q", later, got)
		}
	}
}
