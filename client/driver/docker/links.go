package docker

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/weirflow/weir/client/driver"
)

// followLinks returns a path of the container with no links in it. Podman follows none from one mount to another.
func (s *sandbox) followLinks(place string, mounts []driver.Bind) (string, error) {
	return driver.FollowLinks(place, func(next string) (string, error) { return s.readLink(next, mounts) })
}

// readLink returns nothing if there is no link at a path.
func (s *sandbox) readLink(place string, mounts []driver.Bind) (string, error) {
	if place == "/" {
		return "", nil
	}
	// In a mount, Podman's answer does not tell a relative link from an absolute one.
	for _, bind := range slices.Backward(mounts) {
		if rest, inside := strings.CutPrefix(place+"/", bind.Path+"/"); inside {
			return readHostLink(bind, path.Clean(rest)), nil
		}
	}
	var stat container.PathStat
	err := s.withoutSwaps(func() (err error) {
		stat, err = s.stat(place)
		return err
	})
	if stat.Mode&fs.ModeSymlink == 0 {
		return "", err
	}
	return stat.LinkTarget, nil
}

// readHostLink leaves to the engine what the agent may not see.
func readHostLink(bind driver.Bind, name string) string {
	root, err := driver.OpenDirectRoot(bind.Host)
	if err != nil {
		return ""
	}
	defer root.Close()
	target, _ := root.Readlink(name)
	return target
}

// stat is zero if the engine describes nothing. Podman describes a link that leads into a mount,
// but with the status 404, at which the client's own call drops the description.
func (s *sandbox) stat(place string) (stat container.PathStat, _ error) {
	ctx, cancel := call()
	defer cancel()
	address := "http://engine/v" + s.driver.engine.ClientVersion() + "/containers/" + s.id + "/archive?path=" + url.QueryEscape(place)
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, http.NoBody)
	if err != nil {
		return stat, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return s.driver.engine.Dialer()(ctx) }
	answer, err := (&http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return stat, err
	}
	defer answer.Body.Close()
	description, err := base64.URLEncoding.DecodeString(urlSafe.Replace(answer.Header.Get("X-Docker-Container-Path-Stat")))
	if err != nil || len(description) == 0 {
		return stat, err
	}
	err = json.Unmarshal(description, &stat)
	return stat, err
}

// urlSafe turns Docker's alphabet of base64 into Podman's.
var urlSafe = strings.NewReplacer("+", "-", "/", "_")
