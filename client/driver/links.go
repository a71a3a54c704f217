package driver

import (
	"path"
	"strings"
	"syscall"
)

// MostLinks is Linux's bound on a chain of links.
const MostLinks = 40

// FollowLinks returns an absolute path with no links in it. readLink returns nothing if there is no link at a path.
func FollowLinks(place string, readLink func(string) (string, error)) (string, error) {
	done, rest := "/", strings.Split(place, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		target, err := readLink(next)
		if err != nil {
			return "", err
		}
		if target == "" {
			done = next
			continue
		}
		links++
		if links > MostLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done, nil
}
