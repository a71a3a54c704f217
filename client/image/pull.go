package image

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/weirflow/weir/client/image/cache"
	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/image/remote"
	"github.com/weirflow/weir/client/internal/redact"
)

// place is a registry or a mirror, with the logins that a task's Secrets have for it.
type place struct {
	remote.Endpoint
	logins []pulls.Login
}

// places returns where to look for an image: at its registry's mirrors, and then at the registry.
func (s *setup) places(name reference.Named, secrets []string) (places []place, err error) {
	registry := reference.Domain(name)
	for _, mirror := range s.mirrorOf[registry] {
		// A name that grows too long is not at that mirror.
		if mirrored, err := reference.ParseNormalizedNamed(mirror + "/" + reference.Path(name)); err == nil {
			places = append(places, place{Endpoint: remote.Endpoint{Name: mirrored, MirrorOf: registry}})
		}
	}
	places = append(places, place{Endpoint: remote.Endpoint{Name: name}})
	for i := range places {
		places[i].logins, err = pulls.Logins(secrets, places[i].Name)
		if err != nil {
			return nil, err
		}
	}
	return places, nil
}

func loginsOf(places []place) (logins []pulls.Login) {
	for _, p := range places {
		logins = append(logins, p.logins...)
	}
	return logins
}

// pull asks each place in turn. Its error leads with the registry's own answer.
func (s *setup) pull(ctx context.Context, name reference.Named, places []place, progress *pulls.Progress) error {
	var mirrors string
	var err error
	for _, p := range places {
		err = s.pullFrom(ctx, name, p, progress)
		// The text of the error must not count, since a registry may quote that its own disk is full.
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			// The budget counts on room that something else has taken.
			_, freed, _ := s.cache.Prune(ctx, func(image *cache.Stored) bool { return !image.IsLoaded() })
			if freed > 0 {
				err = s.pullFrom(ctx, name, p, progress)
			}
		}
		if err == nil || ctx.Err() != nil {
			break
		}
		if p.MirrorOf != "" {
			mirrors += fmt.Sprintf("; from the mirror %s: %v", reference.Domain(p.Name), err)
		}
	}
	if err != nil {
		s.cache.TrimSoon()
		return fmt.Errorf("%w%s", err, mirrors)
	}
	return nil
}

// pullFrom tries the task's logins, then the node's, and then none. It returns the first refusal, which is of the likeliest login.
func (s *setup) pullFrom(ctx context.Context, name reference.Named, p place, progress *pulls.Progress) error {
	var first error
	try := func(login pulls.Login, isPublic bool) (isOver bool) {
		p.Login = login
		err := s.fetch(ctx, name, s.client.Open(p.Endpoint, progress), isPublic, progress)
		isOver = !remote.IsDenied(err)
		if isOver || first == nil {
			first = masked(err, login)
		}
		return isOver
	}
	for _, login := range p.logins {
		if try(login, false) {
			return first
		}
	}
	// A public image needs no login, so a fault in the node's matters only if the pull fails.
	own, ownErr := s.nodeLogins(ctx, p.Name)
	for _, login := range append(own, pulls.Login{}) {
		if try(login, true) {
			return first
		}
	}
	switch {
	case ownErr != nil:
		return fmt.Errorf("%w; the node's own logins could not be used: %w", first, ownErr)
	case len(p.logins)+len(own) == 0:
		return fmt.Errorf("%w; if the image is private, it needs imagePullSecrets with a login for %s", first, reference.Domain(p.Name))
	}
	return first
}

// masked hides a login that a registry has quoted.
func masked(err error, login pulls.Login) error {
	if err == nil {
		return nil
	}
	if text := redact.NewMask(pulls.SecretsOf(login)).Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// fetch brings a name up to date from one repository, and notes that the login is good for it.
func (s *setup) fetch(ctx context.Context, name reference.Named, from *remote.Repository, isPublic bool, progress *pulls.Progress) error {
	progress.Done.Store(0)
	progress.Total.Store(0)
	known, err := s.cache.Lookup(name.String())
	if err != nil {
		return err
	}
	use, err := s.confirm(ctx, name, known, from)
	if err != nil {
		return err
	}
	var sum digest.Digest
	if use != nil {
		sum = known.Digest
	} else {
		var image *manifest.Image
		image, sum, err = manifest.Resolve(ctx, from, versionOf(name))
		if err != nil {
			return err
		}
		use, err = s.cache.Install(ctx, image, cache.Origin{Source: from, Registry: reference.Domain(from.Name), Has: from.Has, Public: isPublic, Progress: progress})
		if err != nil {
			return err
		}
	}
	defer use.Release()
	if known != nil && known.ID == use.ID && known.Digest == sum && (known.Public || !isPublic && known.Admits([]pulls.Login{from.Login})) {
		return nil
	}
	names := namesOf(name, cache.Name{ID: use.ID, Digest: sum, Public: isPublic})
	for i := range names {
		if !isPublic {
			names[i].Admit(from.Login)
		}
	}
	if err := s.cache.SetNames(ctx, names...); err != nil {
		return err
	}
	_ = s.cache.Trim(ctx) // The task has its image, and the next pull trims again.
	return nil
}

// confirm returns the cached image if the registry still gives it under that name, to this login.
func (s *setup) confirm(ctx context.Context, name reference.Named, known *cache.Name, from *remote.Repository) (*cache.Use, error) {
	if known == nil || known.Digest == "" {
		return nil, nil
	}
	sum, err := from.Digest(ctx, versionOf(name))
	if err != nil || sum != known.Digest {
		return nil, err
	}
	return s.cache.Use(known.ID)
}

// versionOf returns a name's digest or its tag. It has exactly one of them.
func versionOf(name reference.Named) string {
	return strings.TrimPrefix(name.String(), name.Name())[1:]
}

// namesOf returns the records for a name. An image that came by its tag is also known by its digest.
func namesOf(name reference.Named, record cache.Name) []cache.Name {
	record.Name = name.String()
	alias := record
	alias.Name, alias.Loaded = aliasOf(name, record.Digest), false
	if record.Digest == "" || alias.Name == record.Name {
		return []cache.Name{record}
	}
	return []cache.Name{alias, record}
}

func aliasOf(name reference.Named, sum digest.Digest) string { return name.Name() + "@" + sum.String() }
