package api_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirflow/weir/api"
)

func TestABadDownloadIsNotTakenForABackup(t *testing.T) {
	var packed bytes.Buffer
	out := gzip.NewWriter(&packed)
	if _, err := io.WriteString(out, "the state"); errors.Join(err, out.Close()) != nil {
		t.Fatal(err)
	}
	whole := packed.String()
	for _, bad := range []string{"", "<html>", whole[:len(whole)/2], whole[:len(whole)-1], whole + "x", whole[:12] + "x" + whole[13:]} {
		c := newClient(t, api.Config{}, newAgent(t, reply(200, bad), reply(200, whole, "X-Weir-Index", "7")).URL)
		if _, _, err := c.BackupTo(t.Context(), io.Discard, api.Query{}); err == nil || !strings.Contains(err.Error(), "cut off or damaged") {
			t.Errorf("%q gave %v", bad, err)
		}
		var got strings.Builder
		if size, meta, err := c.BackupTo(t.Context(), &got, api.Query{}); err != nil || got.String() != whole || size != int64(len(whole)) || meta.Index != 7 {
			t.Errorf("got %d bytes at %d, and %v", size, meta.Index, err)
		}
	}
	c := newClient(t, api.Config{}, newAgent(t, reply(200, whole[:15]), reply(200, whole)).URL)
	if got, _, err := c.Backup(t.Context(), api.Query{}); err != nil || string(got) != whole {
		t.Errorf("a second try gave %q, %v", got, err)
	}
}

func TestAnUploadIsRepeatedOnlyFromItsStart(t *testing.T) {
	const backup = "the backup"
	errRead := errors.New("the disk has failed")
	stream := func() io.Reader { return struct{ io.Reader }{strings.NewReader(backup)} }
	for name, test := range map[string]struct {
		from io.Reader
		// reads is set if the first agent reads the body before it refuses.
		reads   bool
		want    []string
		wantErr error
	}{
		"a file":                {strings.NewReader(backup), true, []string{backup, backup}, nil},
		"a stream not yet read": {stream(), false, []string{backup}, nil},
		"a stream":              {stream(), true, []string{backup}, api.ErrUnavailable},
		"an unreadable stream":  {iotest.ErrReader(errRead), false, nil, errRead},
	} {
		bodies := make(chan string, 2)
		serve := func(reads bool, answer http.HandlerFunc) string {
			agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if reads && r.Method == http.MethodPut {
					if body, err := io.ReadAll(r.Body); err == nil {
						bodies <- string(body)
					}
				}
				answer(w, r)
			}))
			t.Cleanup(agent.Close)
			return agent.URL
		}
		c := newClient(t, api.Config{}, serve(test.reads, unavailable), serve(true, reply(200, `{"index": 9}`)))
		_, err := c.RestoreFrom(t.Context(), test.from, api.WriteOptions{})
		var got []string
		for len(bodies) > 0 {
			got = append(got, <-bodies)
		}
		if !errors.Is(err, test.wantErr) || !slices.Equal(got, test.want) {
			t.Errorf("%s: the agents got %q, and the caller %v", name, got, err)
		}
	}
}
