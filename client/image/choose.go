package image

import (
	"context"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/weirflow/weir/client/image/cache"
)

// shortID is how many digits of an ID a list shows.
const shortID = 12

// Is reports whether a user means this entry by a name in any spelling, or by at least the first twelve digits of its ID.
func (e Entry) Is(given string) bool {
	if digits := strings.TrimPrefix(given, "sha256:"); len(digits) >= shortID && strings.HasPrefix(e.ID, "sha256:"+digits) {
		return true
	}
	name, err := parseName(given)
	if err != nil {
		return false
	}
	pinned, isPinned := name.(reference.Digested)
	return e.Name == name.String() || isPinned && e.Digest == pinned.Digest().String() && strings.HasPrefix(e.Name, name.Name()+":")
}

// PruneIf removes each image that is not in use and all of whose entries may go. It returns those entries.
func (s *Store) PruneIf(ctx context.Context, mayGo func(Entry) bool) ([]Entry, error) {
	current, err := s.setup()
	if err != nil {
		return nil, err
	}
	images, err := current.cache.PruneIf(ctx, func(image *cache.Stored) bool {
		return !slices.ContainsFunc(entriesOf([]*cache.Stored{image}), func(e Entry) bool { return !mayGo(e) })
	})
	return entriesOf(images), err
}
