package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/weirflow/weir/client/internal/budget"
	"github.com/weirflow/weir/internal/disk"
)

const (
	// recordBytes is what a name or a layer's own folder takes on disk.
	recordBytes = 4096
	// trimDelay lets the ends of many tasks share a trim.
	trimDelay = time.Second
)

// Stored describes an image in the cache.
type Stored struct {
	ID    digest.Digest
	Names []Name
	// Size counts the layers that the image shares with others too.
	Size     int64
	LastUsed time.Time
	InUse    bool

	key       string
	layers    []string
	ownBytes  int64
	nameFiles []string
}

// IsLoaded reports whether any of its names came from a tarball.
func (s *Stored) IsLoaded() bool {
	return slices.ContainsFunc(s.Names, func(n Name) bool { return n.Loaded })
}

// survey is what the folder holds, under all mappings.
type survey struct {
	// images start with the least recently used.
	images []*Stored
	// layers has the size of each layer.
	layers map[string]int64
	// strays are files that describe nothing, as a crash leaves them.
	strays []string
}

func (c *Cache) survey() (*survey, error) {
	s := &survey{layers: map[string]int64{}}
	byKey := map[string]*Stored{}
	err := c.each(layersDir, func(key, dir string) error {
		text, _ := os.ReadFile(filepath.Join(dir, sizeFile)) // The layer may be gone by now.
		size, _ := strconv.ParseInt(string(text), 10, 64)
		s.layers[key] = size + recordBytes
		return nil
	})
	err = cmp.Or(err, c.each(imagesDir, func(key, file string) error {
		image, err := read[Image](file)
		info, statErr := os.Stat(file)
		if image == nil || statErr != nil {
			s.strays = append(s.strays, file)
			return err
		}
		stored := &Stored{ID: image.ID, LastUsed: c.lastUse(key, info.ModTime()), key: key, layers: image.Layers, ownBytes: max(info.Size(), recordBytes)}
		stored.InUse, err = c.isUsed(key)
		byKey[key] = stored
		return err
	}))
	err = cmp.Or(err, c.each(namesDir, func(_, file string) error {
		name, err := read[Name](file)
		if name == nil || byKey[keyOf(name.Mapping, name.ID.String())] == nil {
			s.strays = append(s.strays, file)
			return err
		}
		stored := byKey[keyOf(name.Mapping, name.ID.String())]
		stored.Names, stored.nameFiles, stored.ownBytes = append(stored.Names, *name), append(stored.nameFiles, file), stored.ownBytes+recordBytes
		return nil
	}))
	s.images = slices.SortedFunc(maps.Values(byKey), func(a, b *Stored) int { return cmp.Or(a.LastUsed.Compare(b.LastUsed), strings.Compare(a.key, b.key)) })
	for _, image := range s.images {
		image.Size = s.sizeOf([]*Stored{image})
	}
	return s, err
}

func (c *Cache) each(dir string, visit func(key, path string) error) error {
	entries, err := os.ReadDir(c.path(dir))
	for _, entry := range entries {
		if !isKey(entry.Name()) {
			continue
		}
		if err := visit(entry.Name(), c.path(dir, entry.Name())); err != nil {
			return err
		}
	}
	return unlessAbsent(err)
}

func (c *Cache) lastUse(key string, recorded time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if image := c.remembered[key]; image != nil && image.used.Load() > recorded.UnixNano() {
		return time.Unix(0, image.used.Load())
	}
	return recorded
}

// sizeOf counts each layer once.
func (s *survey) sizeOf(images []*Stored) (size int64) {
	seen := map[string]bool{}
	for _, image := range images {
		size += image.ownBytes
		for _, layer := range image.layers {
			if !seen[layer] {
				seen[layer] = true
				size += s.layers[layer]
			}
		}
	}
	return size
}

func (s *survey) total() (size int64) {
	for _, image := range s.images {
		size += image.ownBytes
	}
	for _, layer := range s.layers {
		size += layer
	}
	return size
}

// List returns the images that this process can use, and what the whole cache takes.
func (c *Cache) List() (_ []*Stored, size int64, _ error) {
	s, err := c.survey()
	size = s.total()
	return slices.DeleteFunc(s.images, func(image *Stored) bool { return image.key != c.key(image.ID.String()) }), size, err
}

// Budget is in bytes.
func (c *Cache) Budget() (int64, error) {
	dir := c.dir
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	space, err := disk.SpaceOf(dir)
	return c.budget.Of(space), err
}

// checkRoom refuses names that would make the loaded images exceed the budget, since nothing would evict them.
func (c *Cache) checkRoom(names []Name) error {
	s, err := c.survey()
	most, budgetErr := c.Budget()
	if err != nil || budgetErr != nil {
		return cmp.Or(err, budgetErr)
	}
	loaded := slices.DeleteFunc(s.images, func(image *Stored) bool {
		stays := func(old Name) bool {
			return old.Loaded && !slices.ContainsFunc(names, func(n Name) bool { return n.Name == old.Name })
		}
		return !slices.ContainsFunc(image.Names, stays) && !slices.ContainsFunc(names, func(n Name) bool { return c.key(n.ID.String()) == image.key })
	})
	if size := s.sizeOf(loaded); size > most {
		return fmt.Errorf("the loaded images would take %s, and the node's budget for images is %s: raise it, or prune the node's images", budget.Format(size), budget.Format(most))
	}
	return nil
}

// Trim evicts the least recently used images until the cache is within its budget. It spares those in use, those that were loaded,
// and the last one used, which the next step of a workflow is likely to need.
func (c *Cache) Trim(ctx context.Context) error {
	most, err := c.Budget()
	if err != nil {
		return err
	}
	_, _, err = c.evict(ctx, most, func(image *Stored, isLast bool) bool { return !image.IsLoaded() && !isLast })
	return err
}

// Prune removes the unused images that mayGo accepts, and the layers that no image needs. It returns the images and the bytes freed.
func (c *Cache) Prune(ctx context.Context, mayGo func(*Stored) bool) ([]*Stored, int64, error) {
	return c.evict(ctx, 0, func(image *Stored, _ bool) bool { return mayGo(image) })
}

func (c *Cache) evict(ctx context.Context, most int64, mayGo func(image *Stored, isLast bool) bool) (removed []*Stored, freed int64, err error) {
	if !exists(c.path(layersDir)) {
		return nil, 0, nil
	}
	// The slow part comes after the edit lock is released.
	defer func() { err = cmp.Or(err, c.emptyTmp()) }()
	edit, err := c.await(ctx, editLock)
	if err != nil {
		return nil, 0, err
	}
	defer edit.release()
	s, err := c.survey()
	if err != nil {
		return nil, 0, err
	}
	// Records are written under the edit lock, so any draft is from a crash.
	drafts, _ := filepath.Glob(c.path("*", "."+strings.Repeat("?", keyLength)+"-*"))
	for _, file := range append(s.strays, drafts...) {
		_ = os.Remove(file) // It does no harm.
	}
	before, images, isBlocked := s.total(), slices.Clone(s.images), false
	// Layers of no image go first. They are from pulls that did not finish, and are kept for the next try while there is room.
	if before > most {
		err = c.dropLayers(s)
	}
	for i, image := range images {
		// No name leads to an image that a newer one has replaced.
		isLost := len(image.Names) == 0
		if err != nil || !isLost && (s.total() <= most || !mayGo(image, i == len(images)-1)) {
			continue
		}
		var isGone bool
		isGone, err = c.ifUnused(image.key, func() error { return os.Remove(c.path(imagesDir, image.key)) })
		if !isGone {
			isBlocked = true
			continue
		}
		for _, file := range image.nameFiles {
			_ = os.Remove(file) // It is a stray now.
		}
		removed = append(removed, image)
		s.images = slices.DeleteFunc(s.images, func(other *Stored) bool { return other == image })
		err = cmp.Or(disk.Sync(c.path(imagesDir)), c.dropLayers(s))
	}
	if most > 0 {
		c.mu.Lock()
		c.isOver = s.total() > most && (isBlocked || slices.ContainsFunc(s.images, func(image *Stored) bool { return image.InUse && len(s.images) > 1 }))
		c.mu.Unlock()
	}
	return removed, before - s.total(), err
}

// dropLayers moves the layers that nothing needs to tmp.
func (c *Cache) dropLayers(s *survey) error {
	unneeded := maps.Clone(s.layers)
	for _, image := range s.images {
		for _, key := range image.layers {
			delete(unneeded, key)
		}
	}
	for key := range unneeded {
		isGone, err := c.ifUnused(key, func() error { return os.Rename(c.path(layersDir, key), c.path(tmpDir, c.key(rand.Text()))) })
		if err != nil {
			return err
		}
		if isGone {
			delete(s.layers, key)
		}
	}
	return nil
}

// emptyTmp removes evicted layers, and what dead processes have left.
func (c *Cache) emptyTmp() error {
	// A layer must not be back in its place after a power cut, with half its files.
	if err := disk.Sync(c.path(layersDir)); err != nil {
		return err
	}
	return c.each(tmpDir, func(name, dir string) error {
		_, err := c.ifUnused(name, func() error { return os.RemoveAll(dir) })
		if errors.Is(err, os.ErrPermission) { // It was unpacked under a mapping with more IDs.
			return nil
		}
		return err
	})
}

// TrimSoon trims in the background.
func (c *Cache) TrimSoon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trimming != nil || c.isClosed {
		return
	}
	c.background.Add(1)
	c.trimming = time.AfterFunc(trimDelay, func() {
		defer c.background.Done()
		c.mu.Lock()
		c.trimming = nil
		c.mu.Unlock()
		_ = c.Trim(context.Background()) // The next pull trims again.
	})
}

func (c *Cache) trimIfOver() {
	c.mu.Lock()
	isOver := c.isOver
	c.mu.Unlock()
	if isOver {
		c.TrimSoon()
	}
}

// Close ends the work in the background. Images in use stay so.
func (c *Cache) Close() {
	c.mu.Lock()
	c.isClosed = true
	if c.trimming != nil && c.trimming.Stop() {
		c.background.Done()
	}
	c.mu.Unlock()
	c.background.Wait()
}
