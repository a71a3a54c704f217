package artifact

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/weirflow/weir/structs"
)

// Load puts an input of an allocation at a name in a folder. A folder that is there is merged into.
// It places nothing, and returns false, if the input is optional and its source has no such artifact.
func (s *Store) Load(ctx context.Context, id structs.AllocationID, in *structs.ArtifactInput, dir *os.Root, dest string) (placed bool, err error) {
	staged, err := newStage(dir, dest)
	if err != nil {
		return false, failure("loading", in.Name, err)
	}
	l := &loading{store: s, stage: staged, allocation: id, credentials: in.Credentials}
	name, err := l.assemble(ctx, in)
	switch {
	case err == nil:
		err, placed = staged.deliver(name, permissions{in.Mode, in.RecurseMode}), true
	case in.Optional && isAbsent(err):
		err = nil
	}
	if err := errors.Join(err, staged.close()); err != nil {
		return false, failure("loading", in.Name, err)
	}
	return placed, nil
}

// loading is one input on its way. Its methods return names in the stage's root.
type loading struct {
	*stage
	store       *Store
	allocation  structs.AllocationID
	credentials structs.Credentials
}

func (l *loading) assemble(ctx context.Context, in *structs.ArtifactInput) (string, error) {
	if len(in.Parts) == 0 {
		return "", absentf("nothing was given for it")
	}
	if len(in.Parts) == 1 && in.Parts[0].Below == "" {
		return l.fetch(ctx, &in.Parts[0].Artifact)
	}
	whole, err := l.grow(func(*tree) error { return nil })
	for i := 0; i < len(in.Parts) && err == nil; i++ {
		err = l.addPart(ctx, whole, &in.Parts[i])
	}
	return whole, err
}

func (l *loading) addPart(ctx context.Context, whole string, part *structs.ArtifactPart) error {
	below, err := entryName(part.Below)
	if err != nil {
		return err
	}
	name, err := l.fetch(ctx, &part.Artifact)
	if err != nil {
		return err
	}
	// It is merged from the top down, so that a link of an earlier part is replaced and not followed.
	if below != "." {
		holder, err := l.grow(func(t *tree) error { return t.folder(path.Dir(below), 0o755) })
		if err != nil {
			return err
		}
		if err := l.root.Rename(name, path.Join(holder, below)); err != nil {
			return err
		}
		name = holder
	}
	return l.move(name, whole, permissions{})
}

func (l *loading) fetch(ctx context.Context, a *structs.Artifact) (string, error) {
	if a.Deleted {
		return "", errors.New("it has been deleted by artifactGC")
	}
	if a.SubPath != "" {
		if clean, err := entryName(a.SubPath); err != nil || clean != a.SubPath || clean == "." {
			return "", fmt.Errorf("the subPath %.200q is not a clean path within the artifact", a.SubPath)
		}
	}
	switch {
	case a.Held != nil, a.HTTP != nil && a.IsTree():
		return l.fetchStored(ctx, a)
	case a.HTTP != nil:
		return l.fetchHTTP(ctx, a)
	case a.S3 != nil:
		return l.fetchS3(ctx, a)
	case a.SubPath != "":
		return "", fmt.Errorf("an artifact in %s cannot have a subPath", kind(&a.Place))
	case a.Git != nil:
		return l.fetchGit(ctx, a)
	case a.Raw != nil:
		return l.receive(ctx, a, strings.NewReader(a.Raw.Data))
	default:
		return "", fmt.Errorf("an artifact in %s cannot be loaded", kind(&a.Place))
	}
}

// fetchStored takes an artifact that is stored in one piece, of which a subPath is picked out as it passes.
func (l *loading) fetchStored(ctx context.Context, a *structs.Artifact) (string, error) {
	if a.SubPath != "" && !a.IsTree() {
		return "", absentf("the subPath %.200q needs a folder that was saved with archive: {none: {}}", a.SubPath)
	}
	read := func(a *structs.Artifact) (string, error) {
		stored, err := l.openStored(ctx, a)
		if err != nil {
			return "", err
		}
		defer stored.Close()
		return l.receive(ctx, a, stored)
	}
	name, err := read(a)
	if errors.Is(err, errLinkedOutside) {
		whole := *a
		whole.SubPath = ""
		name, err = read(&whole)
	}
	if a.Held != nil && errors.Is(err, errMismatch) {
		return "", l.store.damaged(a.Held, err)
	}
	if err != nil || a.SubPath == "" {
		return name, err
	}
	name = path.Join(name, a.SubPath)
	_, err = lstatDirect(l.root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", absentf("the folder has no %.200q", a.SubPath)
	}
	return name, err
}

func (l *loading) openStored(ctx context.Context, a *structs.Artifact) (io.ReadCloser, error) {
	if a.HTTP != nil {
		return l.openHTTP(ctx, a.HTTP, "")
	}
	file, err := l.store.openHeld(a.Held)
	if errors.Is(err, fs.ErrNotExist) {
		return l.throughAgent(ctx, a), nil
	}
	return file, err
}

// receive unpacks an artifact's stored form and checks it.
func (l *loading) receive(ctx context.Context, a *structs.Artifact, stored io.Reader) (string, error) {
	sum := newDigest()
	stream := bufio.NewReaderSize(io.TeeReader(interruptible{ctx, stored}, sum), bufferBytes)
	name, err := l.grow(func(t *tree) error { return l.decode(ctx, t, a, stream) })
	if err != nil {
		// Damage shows first as a broken archive, and the checksum says better what has happened.
		if a.SHA256 != "" && isMalformed(err) {
			if _, unread := io.Copy(io.Discard, stream); unread == nil && sum.check(a) != nil {
				err = sum.check(a)
			}
		}
		return "", err
	}
	if err := sum.check(a); err != nil {
		return "", err
	}
	return l.top(name)
}

// decode reads a stream to its end.
func (l *loading) decode(ctx context.Context, t *tree, a *structs.Artifact, stream *bufio.Reader) error {
	switch {
	case a.IsTree():
		return t.untar(stream, a.SubPath)
	case a.Packing == structs.PackingZip:
		return l.spoolAndUnzip(ctx, t, stream)
	case a.Packing == structs.PackingTar:
		return t.untarGzip(stream)
	case a.Packing == structs.PackingUnstated:
		packed, err := isGzippedTarball(stream)
		if err != nil {
			return err
		}
		if packed {
			return t.untarGzip(stream)
		}
	}
	return t.file("file", 0o644, time.Time{}, stream)
}

// spoolAndUnzip goes by way of the disk, as a zip file's index is at its end.
func (l *loading) spoolAndUnzip(ctx context.Context, t *tree, stream io.Reader) error {
	name := path.Join(l.dir, "zip")
	spool, err := l.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := l.root.Remove(name); err != nil {
		return err
	}
	size, err := io.Copy(spool, stream)
	if err != nil {
		return err
	}
	return t.unzip(ctx, spool, size)
}
