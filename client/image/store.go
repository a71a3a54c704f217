// Package image gives tasks their images, as folders for an overlay. Start with Store.Get.
//
// Package remote reads from registries, manifest reads an image's documents, layer unpacks, and cache keeps the results on disk.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/distribution/reference"
	"github.com/moby/sys/user"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/client/image/cache"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/image/remote"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// Store is a node's images.
type Store struct {
	ids     user.IdentityMapping
	reaper  *process.Reaper
	current atomic.Pointer[setup]
}

// setup is the store under one set of Settings. A call keeps the one that it began with.
type setup struct {
	Settings
	reaper   *process.Reaper
	cache    *cache.Cache
	client   *remote.Client
	mirrorOf map[string][]string
	pulls    pulls.Group
}

// NewStore does no I/O. ids maps a container's IDs to this process's. It is empty for the machine's root, whose overlays
// use trusted.overlay attributes. With any other mapping they must be mounted with userxattr. reaper runs credential helpers.
func NewStore(ids user.IdentityMapping, reaper *process.Reaper) *Store {
	return &Store{ids: ids, reaper: reaper}
}

// Configure must come before any other call. Images that are in use under earlier settings stay valid.
func (s *Store) Configure(settings Settings) error {
	mirrors, mirrorsErr := settings.mirrors()
	cas, casErr := settings.authorities()
	if err := cmp.Or(mirrorsErr, casErr); err != nil {
		return err
	}
	next := &setup{
		Settings: settings, reaper: s.reaper, mirrorOf: mirrors, client: remote.NewClient(cas, settings.proxy()),
		cache: cache.New(settings.Dir, settings.Budget, s.ids),
	}
	if old := s.current.Swap(next); old != nil {
		go old.cache.Close()
	}
	if settings.Dir != "" {
		next.cache.TrimSoon() // The budget may be lower now, or a crash may have left files.
	}
	return nil
}

// Close ends the work in the background.
func (s *Store) Close() {
	if current := s.current.Load(); current != nil {
		current.cache.Close()
	}
}

func (s *Store) setup() (*setup, error) {
	current := s.current.Load()
	if current == nil || current.Dir == "" {
		return nil, errors.New("the node has no folder for images")
	}
	return current, nil
}

// Image is an unpacked image that is in use.
type Image struct {
	// ID is the digest of the image's config.
	ID string
	// Config shares its maps with other users of the image.
	Config ocispec.ImageConfig
	Root   string
	// Layers are folders below Root, with the top one first. There is at least one. They are distinct, and at most 28 bytes long.
	Layers []string
	use    *cache.Use
}

// Release lets the image be evicted. Until then no process does that. It may be called more than once.
func (i *Image) Release() { i.use.Release() }

// PullError is a failure to get an image from a registry.
type PullError struct {
	Image string
	Err   error
}

func (e *PullError) Error() string {
	return fmt.Sprintf("cannot pull the image %q: %v", e.Image, e.Err)
}

func (e *PullError) Unwrap() error { return e.Err }

// maxPulls bounds how often one task pulls an image that is evicted or replaced before the task can take it.
const maxPulls = 4

// Get returns an image, and pulls it first if its policy says so. pull and report may be nil.
func (s *Store) Get(ctx context.Context, given string, pull *structs.Pull, report func(progress string)) (*Image, error) {
	current, err := s.setup()
	if err != nil {
		return nil, err
	}
	name, err := parseName(given)
	if err != nil {
		return nil, err
	}
	if pull == nil {
		pull = &structs.Pull{}
	}
	if report == nil {
		report = func(string) {}
	}
	// A Secret that is malformed matters only if it is needed.
	places, secretErr := current.places(name, pull.Configs)
	logins := loginsOf(places)
	// isFresh is set once a pull has ended that began after this call. An earlier one may have missed a push.
	var isFresh bool
	for pulled := 0; ; pulled++ {
		known, err := current.cache.Lookup(name.String())
		if err != nil {
			return nil, err
		}
		policy := cmp.Or(pull.Policy, pulls.DefaultPolicy(name, known != nil && known.Loaded))
		if known != nil && known.Admits(logins) && (policy != pulls.Always || isFresh) {
			use, err := current.cache.Use(known.ID)
			if err != nil {
				return nil, err
			}
			if use != nil {
				return imageOf(use), nil
			}
		}
		switch {
		case policy == pulls.Never:
			return nil, fmt.Errorf("the image %q is not on the node, and imagePullPolicy is Never", given)
		case pulled == maxPulls:
			return nil, fmt.Errorf("the image %q was removed from the node each time that it had been pulled", given)
		case secretErr != nil:
			return nil, &PullError{given, secretErr}
		}
		isOwn := false
		err = current.pulls.Do(ctx, name, logins, report, func(ctx context.Context, progress *pulls.Progress) error {
			isOwn = true
			return current.pull(ctx, name, places, progress)
		})
		if err != nil {
			return nil, cmp.Or[error](ctx.Err(), &PullError{given, err})
		}
		isFresh = isOwn || pulled > 0
	}
}

func parseName(given string) (reference.Named, error) {
	name, err := reference.ParseDockerRef(given)
	if err != nil {
		return nil, fmt.Errorf("the image name %q is not valid: %w", given, err)
	}
	return name, nil
}

func imageOf(use *cache.Use) *Image {
	image := &Image{ID: use.ID.String(), Config: use.Config, use: use}
	config := &image.Config
	config.Env, config.Entrypoint, config.Cmd = slices.Clone(config.Env), slices.Clone(config.Entrypoint), slices.Clone(config.Cmd)
	image.Root, image.Layers = use.Folders()
	return image
}
