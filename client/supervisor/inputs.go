package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// loadInputs puts each input artifact in the volume that its path lies in, or else in the task's folder.
func (s *supervisor) loadInputs(t *task) error {
	for i := range t.spec.Inputs {
		input := &t.spec.Inputs[i]
		s.say(t, "loading the artifact "+input.Name)
		load := func(ctx context.Context, dest string) (bool, error) { return s.store.Load(ctx, t.id, input, dest) }
		var err error
		if mount, rest := mountOf(t.main.Task.VolumeMounts, input.Path); mount != nil {
			err = t.files.loadIntoVolume(t.ctx, load, mount, rest)
		} else {
			err = t.files.stage(t.ctx, load, "input-"+strconv.Itoa(i), input.Path)
		}
		if err != nil {
			return driver.FileError("loading the input artifact "+input.Name, err)
		}
	}
	if len(t.spec.Inputs) > 0 {
		s.say(t, "")
	}
	return nil
}

// loader puts an artifact at a path of the host, unless it is optional and missing.
type loader func(ctx context.Context, dest string) (placed bool, err error)

// mountOf returns the innermost mount that holds a path, if there is one, and the path within it.
func mountOf(mounts []structs.VolumeMount, path string) (found *structs.VolumeMount, rest string) {
	for i, mount := range mounts {
		if within, ok := below(mount.Path, path); ok && (found == nil || len(mount.Path) > len(found.Path)) {
			found, rest = &mounts[i], within
		}
	}
	return found, rest
}

func (f *files) stage(ctx context.Context, load loader, name, path string) error {
	host, err := f.place(name)
	if err != nil {
		return err
	}
	placed, err := load(ctx, host)
	if placed {
		f.inputs = append(f.inputs, driver.Bind{Host: host, Path: filepath.Clean(path)})
	}
	return err
}

// loadIntoVolume loads beside the place and then moves, so that nothing is written through a link and no task sees half of it.
func (f *files) loadIntoVolume(ctx context.Context, load loader, mount *structs.VolumeMount, rest string) (err error) {
	if rest == "." {
		return fmt.Errorf("its path is where the volume %s is mounted: give one below that", mount.Volume)
	}
	v, err := f.volume(mount.Volume)
	if err != nil {
		return err
	}
	parent, err := v.reach(filepath.Join(mount.SubPath, filepath.Dir(rest)))
	if err != nil {
		return err
	}
	beside, err := os.MkdirTemp(parent, ".weir-input-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.RemoveAll(beside)) }()
	loaded, dest := filepath.Join(beside, "new"), filepath.Join(parent, filepath.Base(rest))
	if placed, err := load(ctx, loaded); err != nil || !placed {
		return err
	}
	if os.Rename(loaded, dest) == nil {
		return nil
	}
	// Something of another kind, or a folder, is in the way. One of the host's own goes only if it is empty.
	if v.foreign {
		err = os.Remove(dest)
	} else {
		err = os.Rename(dest, filepath.Join(beside, "old"))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(loaded, dest)
}
