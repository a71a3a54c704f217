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
		{"registry-1.docker.io", "registry-1.docker.io/team/app", true},
		{"https://index.docker.io/v1/", "registry-1.docker.io/team/app", true},
		{"Example.test/v2/", "example.test/app", true},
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

func TestTheMostSpecificLoginComesFirst(t *testing.T) {
	name, err := reference.ParseDockerRef("eu.example.test/team/app")
	if err != nil {
		t.Fatal(err)
	}
	logins, err := Logins([]string{"\ufeff" + `{"auths":{"https://eu.example.test/v2/":{"password":"host"},"eu.example.test/team":{"auth":"YTp0ZWFtcw==\n"},
		"*.example.test":{"password":"any"},"eu.example.test/team/app":{}}}`}, name)
	var got string
	for _, login := range logins {
		got += " " + login.Password
	}
	if err != nil || got != " teams host any" {
		t.Errorf("got%s: %v", got, err)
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
			isNamed := strings.Contains(strings.ToLower(config), plainHost(domain)) || strings.ContainsAny(config, `*?[\`)
			if !isNamed || login.ServerAddress != domain || login.Auth != "" {
				t.Errorf("%s gets %+v", domain, login)
			}
		}
	})
}
