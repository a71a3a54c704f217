package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

// openMode lets a container write as any user. The private folders above keep the host's users out.
const openMode = 0o777

// files are what the node keeps for a task outside its sandboxes. A task that needs none has no folder.
type files struct {
	dir datadir.Slot
	id  structs.AllocationID
	// used is set once there may be something at path, or a pin.
	used bool
	// loose, if set, is a file that the task may have made outside it.
	loose   string
	volumes map[string]volume
	// inputs show the artifacts that lie in no volume.
	inputs []driver.Bind
}

// volume is a path of the host, free of links.
type volume struct {
	path string
	// foreign is set for a hostPath, which is not the node's own. It is swappable if tasks may have the folder above it,
	// and unconfined if they may have the whole host, so that no link could give them more.
	foreign, swappable, unconfined bool
}

func (f *files) path() string { return filepath.Join(f.dir.Tasks(), f.id.String()+".files") }

// place returns a path in the task's folder, free of links.
func (f *files) place(name string) (string, error) {
	f.used = true
	return filepath.Join(driver.RealPath(f.path()), name), os.MkdirAll(f.path(), 0o700)
}

func (f *files) remove() error {
	var err error
	if f.loose != "" {
		err = driver.RemoveAll(f.loose)
	}
	if f.used {
		err = errors.Join(err, removePins(f.pins()), driver.RemoveAll(f.path()))
	}
	return err
}

func (f *files) makeVolumes(volumes []structs.Volume, consent *Settings) error {
	for i, given := range volumes {
		f.used = true // any may be pinned
		var v volume
		var err error
		switch {
		case given.HostPath != "":
			v, err = consent.hostPath(given.HostPath)
			if err == nil {
				err = v.checkHostPath(given.HostPathType)
			}
		case given.Claim != "":
			v.path, err = f.dir.Claim(given.Claim)
			if err == nil {
				err = cmp.Or(os.MkdirAll(f.dir.Claims(), 0o700), makeOpen(v.path))
				v.path = driver.RealPath(v.path)
			}
		default:
			v.path, err = f.place("volume-" + strconv.Itoa(i))
			if err == nil {
				err = makeOpen(v.path)
			}
		}
		if err != nil {
			return driver.FileError("preparing the volume "+given.Name, err)
		}
		if f.volumes == nil {
			f.volumes = map[string]volume{}
		}
		f.volumes[given.Name] = v
	}
	return nil
}

// makeOpen makes a folder, unless it is there.
func makeOpen(dir string) error {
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

// checkHostPath sees to it that what is at the volume's path is of the kind. With no kind, a missing path becomes a folder.
func (v volume) checkHostPath(kind string) error {
	path := v.path
	want, known := hostPathTypes[kind]
	if !known && kind != "" {
		return fmt.Errorf("unknown hostPath type %q", kind)
	}
	info, err := os.Lstat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && (kind == "" || kind == "DirectoryOrCreate"):
		return v.makeFolders(path)
	case missing && kind == "FileOrCreate":
		return makeFile(path)
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSymlink:
		return fmt.Errorf("the hostPath %s is a link that leads nowhere", path)
	case known && info.Mode().Type() != want:
		return fmt.Errorf("the hostPath %s is not of the type %s", path, kind)
	}
	return nil
}

// makeFile makes an empty one, unless something is there. It follows no link.
func makeFile(path string) error {
	parent, err := driver.OpenDirectRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	file, err := parent.OpenFile(filepath.Base(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func (f *files) volume(name string) (volume, error) {
	v, ok := f.volumes[name]
	if !ok {
		return v, fmt.Errorf("the task has no volume named %s", name)
	}
	return v, nil
}

// volumeBinds is called as late as can be, since an earlier container may make what a subPath names.
// engine is the address of the one that will mount them, if the driver does not.
func (f *files) volumeBinds(mounts []structs.VolumeMount, engine string) ([]driver.Bind, error) {
	var binds []driver.Bind
	for _, mount := range mounts {
		v, err := f.volume(mount.Volume)
		if err != nil {
			return nil, driver.MountError(mount.Path, err)
		}
		bind := driver.Bind{Path: filepath.Clean(mount.Path), ReadOnly: mount.ReadOnly}
		bind.Host, err = v.reach(mount.SubPath)
		bind.Swappable = (v.swappable || bind.Host != v.path) && !v.unconfined
		if err == nil && engine != "" && bind.Swappable {
			bind, err = f.secure(bind, v, engine)
		}
		if err != nil {
			return nil, driver.MountError(mount.Path, err)
		}
		binds = append(binds, bind)
	}
	return binds, nil
}

// secure pins a swappable bind if it can. Otherwise the driver guards it, which works only against this machine's containers.
func (f *files) secure(bind driver.Bind, v volume, engine string) (driver.Bind, error) {
	point, err := f.pin(bind.Host, v.foreign, engine)
	switch {
	case err != nil:
		return bind, err
	case point != "":
		bind.Host, bind.Swappable = point, false
	case v.foreign && driver.IsShared(filepath.Dir(bind.Host)):
		return bind, errors.New("it lies below a folder of -allow-host-path on a network file system, where a task of another machine could turn it into a link: " +
			"mount that folder itself, allow only this path, or run the agent as root beside the engine")
	}
	return bind, nil
}

// reach returns a path in the volume, free of links. What is missing of it is made, as folders.
func (v volume) reach(sub string) (string, error) {
	sub = filepath.Clean(sub)
	if sub == "." {
		return v.path, nil
	}
	if !filepath.IsLocal(sub) {
		return "", fmt.Errorf("the path %s leads out of its volume", sub)
	}
	parent, err := v.reach(filepath.Dir(sub))
	if err != nil {
		return "", err
	}
	path := filepath.Join(parent, filepath.Base(sub))
	if err := v.makeFolder(path); err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if _, inside := below(v.path, path); err != nil || !inside {
		return "", fmt.Errorf("the path %s is a link that leads out of its volume, or nowhere", sub)
	}
	return path, nil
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

// makeFolder makes one in the volume, unless something is there. Other tasks may be putting links in the way.
func (v volume) makeFolder(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	parent, err := driver.OpenDirectRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	switch err := parent.Mkdir(filepath.Base(path), 0o755); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil || v.foreign:
		return err
	}
	return parent.Chmod(filepath.Base(path), openMode)
}

// sortBinds puts each bind before those that lie inside it.
func sortBinds(binds []driver.Bind) {
	slices.SortStableFunc(binds, func(a, b driver.Bind) int { return cmp.Compare(a.Path, b.Path) })
}
