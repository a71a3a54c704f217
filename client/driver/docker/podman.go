package docker

import (
	"archive/tar"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/container"

	"github.com/weirflow/weir/client/driver"
)

// exportFromPodman is Export for Podman, whose tarball of a folder leaves out whatever is mounted in it.
// So it joins the folder's tarball with one for each mount below it.
func (s *sandbox) exportFromPodman(name, top string) (io.ReadCloser, error) {
	mounts, err := s.mounts()
	if err != nil {
		return nil, s.driver.wrapError("looking at the container", err)
	}
	// The driver resolves the links, because Podman follows none from one mount to another.
	place, err := driver.FollowLinks(driver.Resolve(s.dir, name), func(next string) (string, error) { return s.readLink(next, mounts) })
	if errors.Is(err, syscall.ELOOP) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	} else if err != nil {
		return nil, s.driver.wrapError("reading from the container", err)
	}
	first, err := s.tarballOf(place, mounts)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: failed.Err}
	} else if err != nil {
		return nil, err
	}
	// inner has the mounts below place, by their paths from there. omitted has their names in the tarball.
	var inner, omitted []string
	for _, mount := range mounts {
		if mount.Path != place && driver.Within(mount.Path, place) {
			below := strings.TrimPrefix(mount.Path, place)
			inner, omitted = append(inner, below), append(omitted, top+below)
		}
	}
	return driver.WriteTarball(func(to *tar.Writer) error {
		defer first.Close()
		err := copyAs(to, first, top, omitted)
		for i := 0; err == nil && i < len(inner); i++ {
			var next io.ReadCloser
			next, err = s.tarballOf(place+inner[i], mounts)
			if err == nil {
				err = errors.Join(copyAs(to, next, top+inner[i], omitted[i+1:]), next.Close())
			}
		}
		return err
	}), nil
}

// mounts returns everything that is mounted in the container, outer mounts first.
func (s *sandbox) mounts() ([]driver.Bind, error) {
	found, err := s.driver.inspect(s.id)
	var all []driver.Bind
	for _, mount := range found.Mounts {
		all = append(all, driver.Bind{Host: mount.Source, Path: mount.Destination})
	}
	slices.SortFunc(all, func(a, b driver.Bind) int { return strings.Compare(a.Path, b.Path) })
	return all, err
}

// tarballOf returns the tarball of a path that has no links. A file that is mounted by itself is read from the host, as Podman fails on it.
func (s *sandbox) tarballOf(place string, mounts []driver.Bind) (io.ReadCloser, error) {
	if i := slices.IndexFunc(mounts, func(mount driver.Bind) bool { return mount.Path == place }); i >= 0 {
		if info, err := os.Lstat(mounts[i].Host); err == nil && !info.IsDir() {
			// The source had no links at the start, but a task may have put one in its path since.
			return driver.Tarball(mounts[i].Host, driver.OpenDirectToRead)
		}
	}
	found, err := s.fetch(place)
	return found.Content, err
}

// readLink returns the target of a link in the container, or "" if there is no link at the path.
func (s *sandbox) readLink(place string, mounts []driver.Bind) (string, error) {
	if place == "/" {
		return "", nil
	}
	// A link in a mount is read on the host, because there Podman's answer does not tell a relative link from an absolute one.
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

// readHostLink returns "" for anything that the agent may not see, which leaves it to the engine.
func readHostLink(bind driver.Bind, name string) string {
	root, err := driver.OpenDirectRoot(bind.Host)
	if err != nil {
		return ""
	}
	defer root.Close()
	target, _ := root.Readlink(name)
	return target
}

// stat describes a path of the container, or returns zero if the engine does not. It makes the request by hand:
// Podman describes a link into a mount with the status 404, and the client library would then drop the description.
func (s *sandbox) stat(place string) (stat container.PathStat, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	address := "http://engine/v" + s.driver.api.ClientVersion() + "/containers/" + s.id + "/archive?path=" + url.QueryEscape(place)
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, http.NoBody)
	if err != nil {
		return stat, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return s.driver.api.Dialer()(ctx) }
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

// urlSafe turns the standard base64 that Docker sends into the URL alphabet that Podman uses.
var urlSafe = strings.NewReplacer("+", "-", "/", "_")
