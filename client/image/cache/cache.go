// Package cache keeps unpacked images in a folder that several processes may share. Start with Cache.Install and Cache.Use.
//
// The folder holds:
//
//	layers/KEY/  a layer: its files in fs, its size, and a mark for each place that it is known to come from
//	images/KEY   an image's config and layers. The file's time is that of the last use
//	names/KEY    what a name stands for, and who may use it
//	tmp/         layers that are being unpacked or removed
//	locks        an empty file, in which each of these has a byte to lock
//
// Each thing appears by a rename, once it and all that it refers to are synced. Whoever needs a thing holds a shared lock on it,
// and whoever removes it needs the exclusive one. The kernel drops the locks of a process that dies.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moby/sys/user"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/internal/budget"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs/limits"
)

const (
	layersDir, imagesDir, namesDir, tmpDir = "layers", "images", "names", "tmp"
	// useGrain is how far an image's time of last use on disk may lag, so that tasks do not each write it.
	useGrain = time.Minute
	// maxRemembered bounds the images that are kept in memory.
	maxRemembered = 256
)

// Cache is one process's view of the folder.
type Cache struct {
	dir    string
	budget budget.Budget
	ids    user.IdentityMapping
	// mapping is part of every key, since the owners of unpacked files depend on it.
	mapping string
	isReady atomic.Bool

	mu         sync.Mutex
	remembered map[string]*Image
	// isOver is set while images in use keep the cache above its budget.
	isOver, isClosed bool
	trimming         *time.Timer
	background       sync.WaitGroup
}

// New does no I/O.
func New(dir string, size budget.Budget, ids user.IdentityMapping) *Cache {
	return &Cache{dir: dir, budget: size, ids: ids, mapping: fmt.Sprint(ids), remembered: map[string]*Image{}}
}

// keyLength keeps the options of a mount with all of an image's layers within a page. A key has 125 bits.
const keyLength = 25

func (c *Cache) key(of string) string { return keyOf(c.mapping, of) }

func keyOf(mapping, of string) string {
	sum := sha256.Sum256([]byte(mapping + " " + of))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:keyLength])
}

// isKey tells the cache's own files from any others that its folder may hold, which are left alone.
func isKey(name string) bool {
	return len(name) == keyLength && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func (c *Cache) path(parts ...string) string { return filepath.Join(c.dir, filepath.Join(parts...)) }

// prepare makes the folders, and closes them to other users, since layers hold setuid programs and private images.
func (c *Cache) prepare() error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(c.dir)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode()&0o002 != 0 {
		return fmt.Errorf("the folder for images, %s, belongs to another user or can be changed by all", c.dir)
	}
	for _, dir := range []string{layersDir, imagesDir, namesDir, tmpDir} {
		if err := cmp.Or(os.MkdirAll(c.path(dir), 0o700), os.Chmod(c.path(dir), 0o700)); err != nil {
			return err
		}
	}
	c.isReady.Store(true)
	return nil
}

// Name says which image a name stands for.
type Name struct {
	Name string
	// ID is the image's, and Digest that of the index or manifest through which it was found.
	ID, Digest digest.Digest
	// Loaded is set for a name that no registry has given. The budget does not evict its image.
	Loaded bool
	// Public is set if a task needs no Secret to use the name. Otherwise Logins has the fingerprints of those that are good for it.
	Public  bool
	Logins  []string
	Mapping string
}

// Admits reports whether a task with these logins is known to have access.
func (n *Name) Admits(logins []pulls.Login) bool {
	return n.Public || slices.ContainsFunc(logins, func(login pulls.Login) bool { return slices.Contains(n.Logins, n.fingerprint(login)) })
}

// Admit notes that a login is good for the name.
func (n *Name) Admit(login pulls.Login) { n.Logins = append(n.Logins, n.fingerprint(login)) }

func (n *Name) fingerprint(login pulls.Login) string {
	return pulls.Fingerprint(login, n.Name+n.ID.String())
}

// Lookup returns nil if the cache lacks the name.
func (c *Cache) Lookup(name string) (*Name, error) { return read[Name](c.path(namesDir, c.key(name))) }

// SetNames stores names for images that the caller is using. A name keeps its rights as long as it stands for the same image.
func (c *Cache) SetNames(ctx context.Context, names ...Name) error {
	edit, err := c.await(ctx, editLock)
	if err != nil {
		return err
	}
	defer edit.release()
	if slices.ContainsFunc(names, func(n Name) bool { return n.Loaded }) {
		if err := c.checkRoom(names); err != nil {
			return err
		}
	}
	for _, name := range names {
		old, err := c.Lookup(name.Name)
		if err != nil {
			return err
		}
		name.Mapping = c.mapping
		if old != nil && old.ID == name.ID {
			name.Loaded, name.Public = name.Loaded || old.Loaded, name.Public || old.Public
			name.Logins = append(slices.DeleteFunc(old.Logins, func(login string) bool { return slices.Contains(name.Logins, login) }), name.Logins...)
			name.Logins = name.Logins[max(0, len(name.Logins)-limits.ImageLogins.Max):]
		}
		if err := write(c.path(namesDir, c.key(name.Name)), name); err != nil {
			return err
		}
	}
	return nil
}

// Image is an unpacked image. It must not be changed.
type Image struct {
	ID     digest.Digest
	Config ocispec.ImageConfig
	// Layers are keys, with the lowest first.
	Layers []string
	// used is this process's last use, in nanoseconds.
	used atomic.Int64
}

// Use keeps an image from eviction until Release.
type Use struct {
	*Image
	cache *Cache
	pin   *lock
	file  string
	// recorded is the time of last use that is on disk.
	recorded time.Time
	once     sync.Once
}

// Use returns nil if the cache lacks the image.
func (c *Cache) Use(id digest.Digest) (*Use, error) {
	key := c.key(id.String())
	pin, err := c.share(key)
	if err != nil {
		return nil, err
	}
	u := &Use{cache: c, pin: pin, file: c.path(imagesDir, key)}
	info, err := os.Stat(u.file)
	if err == nil {
		u.recorded = info.ModTime()
		u.Image, err = c.recall(key)
	}
	if u.Image == nil {
		pin.release()
		return nil, unlessAbsent(err)
	}
	u.touch()
	return u, nil
}

// recall reads an image only once, since its key stands for its content.
func (c *Cache) recall(key string) (*Image, error) {
	c.mu.Lock()
	image := c.remembered[key]
	c.mu.Unlock()
	if image != nil {
		return image, nil
	}
	image, err := read[Image](c.path(imagesDir, key))
	if image == nil || slices.ContainsFunc(image.Layers, func(layer string) bool { return !exists(c.path(layersDir, layer)) }) {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.remembered) >= maxRemembered {
		clear(c.remembered)
	}
	c.remembered[key] = image
	return image, nil
}

func (u *Use) touch() {
	now := time.Now()
	u.used.Store(now.UnixNano())
	if now.Sub(u.recorded).Abs() > useGrain {
		u.recorded = now
		_ = os.Chtimes(u.file, now, now) // At worst the image is evicted early.
	}
}

// Folders returns the image's layers with the top one first, as paths below root.
func (u *Use) Folders() (root string, layers []string) {
	for _, key := range slices.Backward(u.Layers) {
		layers = append(layers, key+"/"+filesDir)
	}
	return u.cache.path(layersDir), layers
}

// Release may be called more than once.
func (u *Use) Release() {
	u.once.Do(func() {
		u.touch()
		u.pin.release()
		u.cache.trimIfOver()
	})
}

// read returns nil for a file that is missing or damaged, since a pull can replace either.
func read[T any](file string) (*T, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	value := new(T)
	if json.Unmarshal(data, value) != nil {
		return nil, nil
	}
	return value, nil
}

// write needs the edit lock.
func write(file string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return disk.WriteFile(file, data)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}
