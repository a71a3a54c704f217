package pulls

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/distribution/reference"

	"github.com/weirflow/weir/client/internal/chans"
)

func TestALoginGoesOnlyToItsRegistry(t *testing.T) {
	for _, c := range []struct {
		key, image string
		want       bool
	}{
		{"https://index.docker.io/v1/", "busybox", true},
		{"docker.io", "example.test/app", false},
		{"example.test", "example.test/team/app", true},
		{"example.test", "example.test:5000/app", false},
		{"example.test", "example.test.other.test/app", false},
		{"example.test/team", "example.test/team/app", true},
		{"example.test/team", "example.test/teammate/app", false},
		{"*.example.test", "eu.example.test/app", true},
		{"*.example.test", "a.b.example.test/app", false},
		{"[::1]:5000", "[::1]:5000/app", true},
	} {
		name, err := reference.ParseDockerRef(c.image)
		if err != nil {
			t.Fatal(err)
		}
		if got := KeyMatches(c.key, name); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestAPullEndsWhenNobodyWaits(t *testing.T) {
	var all Group
	run := func(ctx context.Context, _ *Progress) error {
		<-ctx.Done()
		return ctx.Err()
	}
	first := all.join("image", run)
	all.leave("image", first)
	<-first.finished
	second := all.join("image", run)
	if second == first || chans.IsClosed(second.finished) {
		t.Error("a later task got the abandoned pull")
	}
	all.leave("image", second)
}

func FuzzCredentialsGoOnlyToTheirRegistry(f *testing.F) {
	f.Add(`{"auths":{"https://example.test/v2/":{"auth":"dXNlcjpodXNo"},"other.test":{"password":"hush"}}}`, "example.test/team/app")
	f.Add(`{"*.example.test/team":{"username":"user","password":"hush"}}`, "eu.example.test/team/app:1")
	f.Add(`{"auths":{"index.docker.io":{"auth":"hush!"},"[":{}}}`, "busybox")
	f.Add(`{"auths":["hush"]}`, "[::1]:5000/app")
	f.Fuzz(func(t *testing.T, config, image string) {
		name, err := reference.ParseDockerRef(image)
		if err != nil {
			return
		}
		logins, err := Logins([]string{config}, name)
		if err != nil && (!errors.Is(err, errBadSecret) || err.Error() != errBadSecret.Error()) {
			t.Errorf("the error may quote the secret: %v", err)
		}
		domain := reference.Domain(name)
		for _, login := range logins {
			// Without a pattern or an escape, a key has to spell out its registry.
			isNamed := strings.Contains(config, domain) || strings.ContainsAny(config, `*?[\`)
			if !isNamed || login.ServerAddress != domain || login.Auth != "" {
				t.Errorf("%s gets %+v", domain, login)
			}
		}
	})
}
