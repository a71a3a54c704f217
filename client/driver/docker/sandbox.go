package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/keeper"
)

// sandbox is one container, from before its start until its files have been read.
type sandbox struct {
	driver *dockerDriver
	info   *engineInfo
	job    *driver.Job
	// folder holds its script and mounted files. Its name is the marker, a dot, and a random suffix.
	folder string
	id     string
	// dir is the container's working directory.
	dir     string
	network *sharedNetwork
	// writes has the file IDs of the folders that the container can write to, as its writesLabel does.
	writes []string
	// user is the container's, as the engine is told it. uid is its number, which is unknownUser until a name has been looked up.
	user           string
	uid            int
	overridesModes bool
}

func (d *dockerDriver) Prepare(ctx context.Context, job *driver.Job) (driver.Sandbox, error) {
	info, err := d.engineInfo(ctx)
	if err != nil {
		return nil, err
	}
	image, err := d.ensureImage(ctx, info, job)
	if err != nil {
		return nil, err
	}
	s := d.newSandbox(info, job, job.Marker+"."+randomSuffix())
	if err := s.prepare(image); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.giveOwnership()
	return s, nil
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:8]) }

func (d *dockerDriver) newSandbox(info *engineInfo, job *driver.Job, folder string) *sandbox {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.openFolders[folder] = true
	return &sandbox{driver: d, info: info, job: job, folder: filepath.Join(d.Dir, folder)}
}

// prepare stages the job's files and makes its container, but does not start it.
func (s *sandbox) prepare(image localImage) error {
	wanted, err := newSettings(s.job, image)
	if err != nil {
		return err
	}
	s.dir = cmp.Or(wanted.config.WorkingDir, image.dir, "/")
	s.user, s.uid, s.overridesModes = wanted.config.User, wanted.uid(), wanted.overridesModes()
	mounts, err := driver.Mounts(s.job.Task)
	if err == nil {
		wanted.host.Mounts, err = s.stageFiles(mounts)
	}
	if err != nil {
		return driver.FileError("preparing the task's files", err)
	}
	// Only a task's own container knows of its lease, so all containers of a task with several get the keeper.
	if s.job.Task.Lease > 0 || s.job.Shared {
		program, err := s.stageKeeper("tether")
		if err != nil {
			return err
		}
		wanted.host.Mounts = append(wanted.host.Mounts, program)
	}
	if err := s.setNetwork(wanted); err != nil {
		return err
	}
	wanted.host.LogConfig = s.info.log
	wanted.config.Labels = s.labels()
	wanted.config.Labels[markerLabel], wanted.config.Labels[folderLabel] = s.job.Marker, filepath.Base(s.folder)
	if s.writes, err = s.writableFolders(); err != nil {
		return err
	}
	wanted.config.Labels[writesLabel] = writesValue(s.writes)
	if err := s.saveSecrets(wanted.config.Labels); err != nil {
		return driver.FileError("preparing the task's files", err)
	}
	create := func() (err error) {
		s.id, err = s.create(cmp.Or(s.job.Container, "main"), wanted)
		return err
	}
	// For Podman the mounts' sources are looked up here too: the driver resolves them, and Podman makes any that is missing.
	if s.info.podman {
		return s.withoutSwaps(create)
	}
	return create()
}

var invalidInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// create makes a container and returns its ID. The role is only a part of its name.
func (s *sandbox) create(role string, wanted *settings) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	if s.info.podman {
		if err := wanted.adaptToPodman(s.info.version); err != nil {
			return "", err
		}
	}
	name := invalidInName.ReplaceAllString(strings.Join([]string{"weir", driver.HostName(s.job.Task), role, randomSuffix()}, "-"), "-")
	made, err := s.driver.api.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: &wanted.config, HostConfig: &wanted.host})
	if err != nil {
		if isUnreachable(err) {
			go func() { _ = s.driver.remove(name) }() // The engine may have made it all the same.
		}
		return "", s.driver.wrapError("making the container", err)
	}
	for _, warning := range made.Warnings {
		// This is how an engine says that it cannot apply a limit.
		if strings.Contains(warning, "discarded") {
			s.job.Note(warning)
		}
	}
	return made.ID, nil
}

func (s *sandbox) Start(stdio driver.Stdio) (started driver.Process, _ error) {
	out, err := newOutput(stdio)
	if err != nil {
		return nil, err
	}
	err = s.startSafely(func() error {
		// Attaching before the start makes sure that no output is missed. It is guarded too, because Podman makes the mounts then.
		attached, err := call(s.driver.api.ContainerAttach, s.id, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
		if err != nil {
			return s.driver.wrapError("attaching to the container", err)
		}
		if err := s.start(); err != nil {
			attached.Close()
			return err
		}
		started = s.watch(out, stream{attached.Reader, attached.Conn})
		return nil
	})
	if err != nil {
		out.close()
	}
	return started, err
}

func (s *sandbox) start() error {
	_, err := call(s.driver.api.ContainerStart, s.id, client.ContainerStartOptions{})
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), syscall.E2BIG.Error()):
		return &driver.CommandError{Reason: driver.TooLongReason}
	case isUnreachable(err):
		// The engine may have started it all the same, so the error must not pass for a driver.NodeFault.
		return errors.New(s.driver.wrapError("starting the container", err).Error())
	default:
		return s.driver.wrapError("starting the container", err)
	}
}

func (s *sandbox) Close() (err error) {
	if s.id != "" {
		err = errors.Join(s.unlockVolumes(), s.driver.remove(s.id))
	}
	if s.network != nil {
		err = errors.Join(err, s.driver.leaveNetwork(s.job.ID, s.network))
		s.network = nil
	}
	err = errors.Join(err, driver.RemoveAll(s.folder))
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	delete(s.driver.openFolders, filepath.Base(s.folder))
	return err
}

// stageKeeper writes the keeper under a name in the sandbox's folder, and returns its mount.
func (s *sandbox) stageKeeper(name string) (mount.Mount, error) {
	program, err := keeper.Program(s.info.architecture)
	if err != nil {
		return mount.Mount{}, err
	}
	bind := driver.Bind{Host: filepath.Join(s.folder, name), Path: keeper.Path, ReadOnly: true}
	if err := driver.WriteMounted(bind.Host, string(program), 0o555); err != nil {
		return mount.Mount{}, driver.FileError("preparing the task's files", err)
	}
	return bindMount(bind), nil
}
