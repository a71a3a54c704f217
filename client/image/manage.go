package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/weirflow/weir/client/image/cache"
	"github.com/weirflow/weir/client/image/layer"
	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/client/image/pulls"
)

// Entry is one name of an image on the node.
type Entry struct {
	// Name is whole, as in docker.io/library/debian:13. An image that has lost its last name while in use has its ID here.
	Name string
	// Digest is that of the index or manifest. An image from an older Docker's tarball has none, and then this is its ID.
	Digest string
	// ID is the digest of the image's config.
	ID string
	// Size is what the unpacked layers take, including those that other images share.
	Size     int64
	LastUsed time.Time
	InUse    bool
	// Loaded is set if the name came from Load. Private is set if it takes a Secret to use it.
	Loaded, Private bool
}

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

// CheckNameOrID refuses a text that no Entry could answer to.
func CheckNameOrID(given string) error {
	// A part of an ID is also a valid name, but a whole one is not.
	if digest.SHA256.Validate(strings.TrimPrefix(given, "sha256:")) == nil {
		return nil
	}
	_, err := parseName(given)
	return err
}

// List returns the node's images by name.
func (s *Store) List() ([]Entry, error) {
	current, err := s.setup()
	if err != nil {
		return nil, err
	}
	images, _, err := current.cache.List()
	return entriesOf(images), err
}

// Usage returns what the cache takes and what it may take, in bytes.
func (s *Store) Usage() (used, budget int64, _ error) {
	current, err := s.setup()
	if err != nil {
		return 0, 0, err
	}
	_, used, err = current.cache.List()
	budget, budgetErr := current.cache.Budget()
	return used, budget, cmp.Or(err, budgetErr)
}

// Prune removes each image that is not in use and all of whose entries may go. It returns them, and the bytes that it has freed.
func (s *Store) Prune(ctx context.Context, mayGo func(Entry) bool) (removed []Entry, freed int64, _ error) {
	current, err := s.setup()
	if err != nil {
		return nil, 0, err
	}
	images, freed, err := current.cache.Prune(ctx, func(image *cache.Stored) bool {
		return !slices.ContainsFunc(entriesOf([]*cache.Stored{image}), func(e Entry) bool { return !mayGo(e) })
	})
	return entriesOf(images), freed, err
}

func entriesOf(images []*cache.Stored) (entries []Entry) {
	for _, image := range images {
		names := image.Names
		if len(names) == 0 {
			names = []cache.Name{{Name: image.ID.String(), Public: true}}
		}
		for _, name := range names {
			// The name by digest shows only once no tag says the same.
			repository, _, isAlias := strings.Cut(name.Name, "@")
			if isAlias && slices.ContainsFunc(names, func(n cache.Name) bool { return n.Digest == name.Digest && strings.HasPrefix(n.Name, repository+":") }) {
				continue
			}
			entries = append(entries, Entry{
				Name: name.Name, Digest: cmp.Or(name.Digest, image.ID).String(), ID: image.ID.String(), Size: image.Size,
				LastUsed: image.LastUsed, InUse: image.InUse, Loaded: name.Loaded, Private: !name.Public,
			})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// maxPadding is more than any tar adds after its last entry.
const maxPadding = 16 << 20

// Load stores the images of a tarball from `docker save` or in the OCI layout, plain or compressed, and returns their entries.
// name may be empty. Otherwise it is given to the tarball's only image, or to the only one that has no name.
func (s *Store) Load(ctx context.Context, tarball io.Reader, name string) ([]Entry, error) {
	current, err := s.setup()
	if err != nil {
		return nil, err
	}
	var given reference.Named
	if name != "" {
		given, err = parseName(name)
	}
	if err != nil {
		return nil, err
	}
	names, err := current.load(ctx, tarball, given)
	if err != nil {
		current.cache.TrimSoon()
		return nil, fmt.Errorf("cannot load the tarball: %w", err)
	}
	_ = current.cache.Trim(ctx) // The images are there, and the next pull trims again.
	entries, err := s.List()
	return slices.DeleteFunc(entries, func(e Entry) bool {
		return !slices.ContainsFunc(names, func(n cache.Name) bool { return n.Name == e.Name })
	}), err
}

func (s *setup) load(ctx context.Context, tarball io.Reader, given reference.Named) (names []cache.Name, _ error) {
	dir, remove, err := s.cache.Scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	spool, err := os.Create(filepath.Join(dir, "spool"))
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	plain, err := layer.Decompress(tarball)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	archive, err := manifest.ReadArchive(plain, spool)
	if err != nil {
		return nil, err
	}
	_, _ = io.CopyN(io.Discard, tarball, maxPadding) // Its sender may wait until all has been read.
	images, err := archive.Images(ctx)
	if err != nil {
		return nil, err
	}
	if err := giveName(images, given); err != nil {
		return nil, err
	}
	for _, image := range images {
		use, err := s.cache.Install(ctx, image.Image, cache.Origin{Source: archive, Public: true, Progress: &pulls.Progress{}})
		if err != nil {
			return nil, err
		}
		defer use.Release()
		for _, name := range image.Names {
			if pinned, ok := name.(reference.Digested); ok && pinned.Digest() != image.Digest {
				return nil, fmt.Errorf("the image that is to be named %s does not have that digest", name)
			}
			names = append(names, namesOf(name, cache.Name{ID: image.ID, Digest: image.Digest, Loaded: true, Public: true})...)
		}
	}
	return names, s.cache.SetNames(ctx, names...)
}

// giveName sees to it that every image has a name. name may be nil.
func giveName(images []manifest.Listed, name reference.Named) error {
	var takers []*manifest.Listed
	for i := range images {
		if len(images[i].Names) == 0 || len(images) == 1 && name != nil {
			takers = append(takers, &images[i])
		}
	}
	switch {
	case len(takers) > 1:
		return fmt.Errorf("%d of its images have no name: save them by their tags, or one at a time", len(takers))
	case len(takers) == 1 && name == nil:
		return errors.New("it holds an image without a name, so one has to be given")
	case len(takers) == 1:
		takers[0].Names = append(takers[0].Names, name)
	case name != nil:
		return fmt.Errorf("it holds %d images with names of their own, so it is not clear which is to be %s", len(images), reference.FamiliarString(name))
	}
	return nil
}
