package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/semaphore"

	"github.com/weirflow/weir/client/image/layer"
	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/internal/disk"
)

// The names in a layer's folder.
const filesDir, sizeFile, publicMark = "fs", "size", "public"

// parallelLayers is how many layers of one image are fetched at once.
const parallelLayers = 4

// Origin is where an image's layers come from.
//
// Anyone can write a manifest that lists another's layer. So a layer in the cache serves a new image only if it is public,
// or if the registry that it came from would send it again. Otherwise it has to be fetched once more.
type Origin struct {
	manifest.Source
	// Registry is empty for a tarball. Has is needed only with a registry.
	Registry string
	Has      func(context.Context, ocispec.Descriptor) bool
	// Public is set if no task's Secret was needed.
	Public   bool
	Progress *pulls.Progress
}

// install is one call of Install.
type install struct {
	*Cache
	origin Origin
	tmp    string
	tally  layer.Tally
	slots  *semaphore.Weighted
}

// step is the work on one layer. Its other fields are set before ready is closed.
type step struct {
	manifest.Layer
	// key names the layer's folder, and turn the lock for fetching it.
	key, turn string
	ready     chan struct{}
	// unpacked is nil if the cache has the layer.
	unpacked *layer.Layer
	fetching *lock
	err      error
}

// Install unpacks the layers that the cache lacks, and stores the image. Those that are whole stay even if it fails.
func (c *Cache) Install(ctx context.Context, image *manifest.Image, origin Origin) (*Use, error) {
	tmp, remove, err := c.Scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	in := &install{Cache: c, origin: origin, tmp: tmp, slots: semaphore.NewWeighted(parallelLayers)}
	layers := image.Layers
	if len(layers) == 0 { // An overlay needs one.
		nothing := digest.FromString("")
		layers = []manifest.Layer{{Descriptor: ocispec.Descriptor{Digest: nothing}, DiffID: nothing}}
	}
	stored := &Image{ID: image.ID, Config: image.Config}
	var steps []*step
	var chain string
	turn := c.key(origin.Registry)
	for _, l := range layers {
		// What a layer's folder holds depends on those below it, so its key does too.
		chain = digest.FromString(chain + " " + l.DiffID.String()).String()
		// Pulls of the very same blobs take turns, so that a shared layer comes once. A slow registry holds up no pull from another,
		// and neither does a manifest that only claims to have the layer.
		turn = c.key(turn + chain + l.Digest.String())
		s := &step{Layer: l, key: c.key("layer " + chain), turn: turn, ready: make(chan struct{})}
		pin, err := c.share(s.key)
		if err != nil {
			return nil, err
		}
		defer pin.release()
		steps, stored.Layers = append(steps, s), append(stored.Layers, s.key)
	}
	if err := in.run(ctx, steps); err != nil {
		return nil, err
	}
	edit, err := c.await(ctx, editLock)
	if err != nil {
		return nil, err
	}
	defer edit.release()
	if err := disk.Sync(c.path(layersDir)); err != nil {
		return nil, err
	}
	if err := write(c.path(imagesDir, c.key(image.ID.String())), stored); err != nil {
		return nil, err
	}
	use, err := c.Use(image.ID)
	if use == nil && err == nil {
		err = fmt.Errorf("files were removed from %s meanwhile", c.dir)
	}
	return use, err
}

// Scratch makes a folder that lasts until remove is called, or until a trim finds that this process has died.
func (c *Cache) Scratch() (dir string, remove func(), err error) {
	name := c.key(rand.Text())
	if err := c.prepare(); err != nil {
		return "", nil, err
	}
	pin, err := c.share(name)
	if err != nil {
		return "", nil, err
	}
	dir = c.path(tmpDir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		pin.release()
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir) // The next trim tries again.
		pin.release()
	}, nil
}

// run fetches the layers side by side, and commits them from the bottom up.
func (in *install) run(ctx context.Context, steps []*step) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var fetches sync.WaitGroup
	defer func() {
		cancel(nil)
		fetches.Wait()
		for _, s := range steps {
			s.unlock()
		}
	}()
	for _, s := range steps {
		fetches.Go(func() {
			defer close(s.ready)
			s.err = panics.Catch(func() error { return in.fetch(ctx, s) })
			if s.err != nil {
				cancel(fmt.Errorf("its layer %s: %w", s.Digest, s.err))
			}
		})
	}
	for from := 0; from < len(steps); {
		<-steps[from].ready
		// The layers that are ready share a sync.
		to := from
		for to < len(steps) && chans.IsClosed(steps[to].ready) && steps[to].err == nil {
			to++
		}
		if to == from {
			return context.Cause(ctx)
		}
		if err := in.commit(ctx, steps[:to], from); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func (in *install) fetch(ctx context.Context, s *step) (err error) {
	progress := in.origin.Progress
	if in.isCached(ctx, s) {
		return nil
	}
	progress.Total.Add(s.Size)
	s.fetching, err = in.await(ctx, s.turn)
	if err != nil {
		s.fetching = nil
		return err
	}
	if in.isCached(ctx, s) {
		progress.Done.Add(s.Size)
		s.unlock()
		return nil
	}
	if err := in.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer in.slots.Release(1)
	blob := io.NopCloser(strings.NewReader(""))
	if s.Size > 0 {
		blob, err = in.origin.Blob(ctx, s.Descriptor)
	}
	if err != nil {
		return err
	}
	defer blob.Close()
	dir := filepath.Join(in.tmp, s.key)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	s.unpacked, err = layer.Unpack(ctx, filepath.Join(dir, filesDir), counted{blob, progress}, s.Layer, in.ids, &in.tally)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, sizeFile), strconv.AppendInt(nil, s.unpacked.Size, 10), 0o600)
}

func (in *install) isCached(ctx context.Context, s *step) bool {
	return exists(in.path(layersDir, s.key, publicMark)) ||
		in.origin.Registry != "" && exists(in.path(layersDir, s.key, in.privateMark(s))) && in.origin.Has(ctx, s.Descriptor)
}

func (in *install) privateMark(s *step) string {
	return "from-" + in.key(in.origin.Registry+" "+s.Digest.String())
}

// commit makes steps[from:] visible. The steps before them are so already.
func (in *install) commit(ctx context.Context, steps []*step, from int) error {
	var lower []string
	var fresh []*step
	for i, s := range steps {
		dir := in.path(layersDir, s.key, filesDir)
		if i >= from && !exists(dir) {
			dir = filepath.Join(in.tmp, s.key, filesDir)
			if s.unpacked == nil {
				return fmt.Errorf("files were removed from %s meanwhile", in.dir)
			}
			if err := s.unpacked.Stack(ctx, lower); err != nil {
				return cmp.Or(context.Cause(ctx), fmt.Errorf("its layer %s: %w", s.Digest, err))
			}
			fresh = append(fresh, s)
		}
		lower = append([]string{dir}, lower...)
	}
	if len(fresh) > 0 {
		if err := disk.SyncAll(in.tmp); err != nil {
			return err
		}
	}
	for _, s := range fresh {
		// A pull from another registry may have been faster.
		if err := os.Rename(filepath.Join(in.tmp, s.key), in.path(layersDir, s.key)); err != nil && !exists(in.path(layersDir, s.key, filesDir)) {
			return err
		}
	}
	for _, s := range steps[from:] {
		mark := in.privateMark(s)
		if in.origin.Public {
			mark = publicMark
		}
		if err := os.WriteFile(in.path(layersDir, s.key, mark), nil, 0o600); err != nil {
			return err
		}
		s.unlock()
	}
	return nil
}

func (s *step) unlock() {
	if s.fetching != nil {
		s.fetching.release()
		s.fetching = nil
	}
}

type counted struct {
	io.Reader
	progress *pulls.Progress
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.progress.Done.Add(int64(n))
	return n, err
}
