package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

// Tasks that share a volume can put links in it at any moment. So every path in a volume is resolved and checked here,
// and is afterwards used in ways that follow no link.

// openMode lets a container write as any user. The private folders above keep the host's users out.
const openMode = 0o777

// files are what the node keeps for a task outside its sandboxes. A task that needs none has no folder.
type files struct {
	dir datadir.Slot
	id  structs.AllocationID
	// used is set once the task may have a folder or a pin.
	used bool
	// progress, if set, is a file beside that folder which the task may have made.
	progress string
	// borrowed, if set, is the folder in /dev/shm that has its volumes in memory.
	borrowed string
	volumes  map[string]volume
	// inputs show the artifacts that lie in no volume.
	inputs []driver.Bind
	// inputsInVolumes have the paths of the others, except those in a hostPath.
	inputsInVolumes []string
}

// volume is a path of the host that was free of links when it was checked.
type volume struct {
	path string
	// A hostPath is swappable if tasks may have the folder above it, and so could replace it with a link.
	// It is unconfined if they may have the whole host, so that no link could give them more.
	isHostPath, swappable, unconfined bool
	inMemory                          bool
}

func (f *files) path() string { return filepath.Join(f.dir.Tasks(), f.id.String()+".files") }

// place makes the task's folder if need be, and returns a path in it that is free of links.
func (f *files) place(name string) (string, error) {
	f.used = true
	return filepath.Join(driver.RealPath(f.path()), name), os.MkdirAll(f.path(), 0o700)
}

func (f *files) remove() (err error) {
	if f.progress != "" {
		err = driver.RemoveAll(f.progress)
	}
	if f.used {
		err = errors.Join(err, removePins(f.pins()), driver.RemoveAll(f.path()))
	}
	return err
}

func (f *files) add(name string, v volume) {
	if f.volumes == nil {
		f.volumes = map[string]volume{}
	}
	f.volumes[name] = v
}

// makeVolumes makes the volumes that the task does not have yet.
func (f *files) makeVolumes(volumes []structs.Volume, allowedHostPaths []string) error {
	for i, given := range volumes {
		if _, made := f.volumes[given.Name]; made {
			continue
		}
		f.used = true // Any volume may get a pin.
		var v volume
		var err error
		switch {
		case given.HostPath != "":
			v, err = hostVolume(given.HostPath, allowedHostPaths)
			if err == nil {
				err = v.ensureType(given.HostPathType)
			}
		case given.Claim != "":
			v.path, err = f.claimFolder(given)
		default:
			v.path, err = f.place("volume-" + strconv.Itoa(i))
			if err == nil {
				err = makeOpenFolder(v.path)
			}
		}
		if err != nil {
			return driver.FileError("preparing the volume "+given.Name, err)
		}
		f.add(given.Name, v)
	}
	return nil
}

// claimFolder returns the folder of a claim. It makes that only if no earlier task has used the claim, so that lost files never pass for none.
func (f *files) claimFolder(given structs.Volume) (string, error) {
	path, err := f.dir.Claim(given.Claim)
	if err != nil {
		return "", err
	}
	if given.IfMissing == "" {
		err = cmp.Or(os.MkdirAll(f.dir.Claims(), 0o700), makeOpenFolder(path))
	} else if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = errors.New(given.IfMissing)
	}
	return driver.RealPath(path), err
}

// makeOpenFolder makes a folder that any user may write to, unless it exists.
func makeOpenFolder(dir string) error {
	err := os.Mkdir(dir, openMode)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return cmp.Or(err, os.Chmod(dir, openMode))
}

var hostPathTypes = map[string]fs.FileMode{
	"Directory":         fs.ModeDir,
	"DirectoryOrCreate": fs.ModeDir,
	"File":              0,
	"FileOrCreate":      0,
	"Socket":            fs.ModeSocket,
	"CharDevice":        fs.ModeDevice | fs.ModeCharDevice,
	"BlockDevice":       fs.ModeDevice,
}

// ensureType checks that a hostPath is of its type, and makes it if the type says so. With no type, a missing path becomes a folder.
func (v volume) ensureType(name string) error {
	want, known := hostPathTypes[name]
	if !known && name != "" {
		return fmt.Errorf("unknown hostPath type %q", name)
	}
	info, err := os.Lstat(v.path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && (name == "" || name == "DirectoryOrCreate"):
		return v.makeFolders(v.path)
	case missing && name == "FileOrCreate":
		return createDirect(v.path, func(parent *os.Root, name string) error {
			file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if err != nil {
				return err
			}
			return file.Close()
		})
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSymlink:
		return fmt.Errorf("the hostPath %s is a link that leads nowhere", v.path)
	case known && info.Mode().Type() != want:
		return fmt.Errorf("the hostPath %s is not of the type %s", v.path, name)
	}
	return nil
}

// makeFolders is makeFolder for the missing folders above a path too.
func (v volume) makeFolders(path string) error {
	if _, err := os.Lstat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		if err := v.makeFolders(filepath.Dir(path)); err != nil {
			return err
		}
	}
	return v.makeFolder(path)
}

// makeFolder makes a folder in the volume, unless something is there.
func (v volume) makeFolder(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	return createDirect(path, func(parent *os.Root, name string) error {
		if err := parent.Mkdir(name, 0o755); err != nil || v.isHostPath {
			return err
		}
		return parent.Chmod(name, openMode)
	})
}

// createDirect opens a path's folder through no link, and calls create with it. It is no error if another task got there first.
func createDirect(path string, create func(parent *os.Root, name string) error) error {
	parent, err := driver.OpenDirectRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := create(parent, filepath.Base(path)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// makeSubPath returns a path in the volume with its links resolved. Whatever is missing of it is made, as folders.
func (v volume) makeSubPath(sub string) (string, error) {
	sub = filepath.Clean(sub)
	if sub == "." {
		return v.path, nil
	}
	if !filepath.IsLocal(sub) {
		return "", fmt.Errorf("the path %s leads out of its volume", sub)
	}
	parent, err := v.makeSubPath(filepath.Dir(sub))
	if err != nil {
		return "", err
	}
	path := filepath.Join(parent, filepath.Base(sub))
	if err := v.makeFolder(path); err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil || !driver.WithinAny(path, []string{v.path}) {
		return "", fmt.Errorf("the path %s is a link that leads out of its volume, or nowhere", sub)
	}
	return path, nil
}

func (f *files) volume(name string) (volume, error) {
	v, ok := f.volumes[name]
	if !ok {
		return v, fmt.Errorf("the task has no volume named %s", name)
	}
	return v, nil
}

// volumeBinds must be called as late as can be, since an earlier container may make what a subPath names.
// engine is the address of the engine that will mount them, or "" if the driver does that itself.
func (f *files) volumeBinds(mounts []structs.VolumeMount, engine string) (binds []driver.Bind, _ error) {
	for _, mount := range mounts {
		bind, err := f.volumeBind(mount, engine)
		if err != nil {
			return nil, driver.MountError(mount.Path, err)
		}
		binds = append(binds, bind)
	}
	return binds, nil
}

func (f *files) volumeBind(mount structs.VolumeMount, engine string) (driver.Bind, error) {
	bind := driver.Bind{Path: filepath.Clean(mount.Path), ReadOnly: mount.ReadOnly, Volume: true}
	v, err := f.volume(mount.Volume)
	if err != nil {
		return bind, err
	}
	bind.Host, err = v.makeSubPath(mount.SubPath)
	bind.Swappable = (v.swappable || bind.Host != v.path) && !v.unconfined
	if err != nil || engine == "" || !bind.Swappable {
		return bind, err
	}
	// Where no pin can be had, the driver guards the bind, but only against this machine's containers.
	pin, err := f.pin(bind.Host, v.isHostPath, engine)
	if pin != "" {
		bind.Host, bind.Swappable = pin, false
	} else if err == nil && v.isHostPath && driver.IsShared(filepath.Dir(bind.Host)) {
		err = errors.New("it lies below a folder of -allow-host-path on a network file system, where a task of another machine could turn it into a link: " +
			"mount that folder itself, allow only this path, or run the agent as root beside the engine")
	}
	return bind, err
}
