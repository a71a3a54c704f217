package artifact

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/gunzip"
	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/client/artifact/relay"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Load puts an allocation's input at the name dest in dir. If a folder is there already, it merges the input into that.
// The input is put together in a stage, and reaches dest only once it is whole and checked.
// Load places nothing, and returns false, if the input is optional and its store has no such artifact.
func (s *Store) Load(ctx context.Context, id structs.AllocationID, in *structs.ArtifactInput, dir *os.Root, dest string) (placed bool, _ error) {
	err := withStage(dir, dest, func(st *stage) (err error) {
		defer panics.Recover(&err)
		l := &loader{stage: st, store: s, allocation: id, credentials: in.Credentials}
		name, err := l.assemble(ctx, in.Parts)
		if in.Optional && errors.Is(err, backend.ErrAbsent) {
			return nil
		}
		if err != nil {
			return err
		}
		placed = true
		return st.deliver(name, permissions{in.Mode, in.RecurseMode})
	})
	if err != nil {
		return false, driver.FileError(fmt.Sprintf("loading the artifact %q", in.Name), err)
	}
	return placed, nil
}

// loader puts one input together. Each string that its methods return is the name of a file or a folder in the stage's root.
type loader struct {
	*stage
	store       *Store
	allocation  structs.AllocationID
	credentials structs.Credentials
}

// assemble fetches an input's only part, or else merges its parts into one folder.
func (l *loader) assemble(ctx context.Context, parts []structs.ArtifactPart) (string, error) {
	if len(parts) == 0 {
		return "", fmt.Errorf("%w: nothing was given for it", backend.ErrAbsent)
	}
	if len(parts) == 1 && parts[0].Below == "" {
		return l.fetch(ctx, &parts[0].Artifact)
	}
	folder, err := l.writeTree(func(*tree) error { return nil })
	for i := 0; i < len(parts) && err == nil; i++ {
		err = l.addPart(ctx, folder, &parts[i])
	}
	return folder, err
}

func (l *loader) addPart(ctx context.Context, folder string, part *structs.ArtifactPart) error {
	below, err := cleanEntryName(part.Below)
	if err != nil {
		return err
	}
	name, err := l.fetch(ctx, &part.Artifact)
	if err != nil {
		return err
	}
	if below == "." {
		return l.move(name, folder, permissions{})
	}
	// The part gets parent folders of its own and is merged from the top, so that an earlier part's link is replaced and not followed.
	parents, err := l.writeTree(func(t *tree) error { return t.addFolder(path.Dir(below), 0o755) })
	if err != nil {
		return err
	}
	if err := l.root.Rename(name, path.Join(parents, below)); err != nil {
		return err
	}
	return l.move(parents, folder, permissions{})
}

// fetch brings one artifact from its store, where it is one object or a folder of objects.
func (l *loader) fetch(ctx context.Context, a *structs.Artifact) (string, error) {
	if a.Deleted {
		return "", errors.New("it has been deleted by artifactGC")
	}
	if err := checkSubPath(a); err != nil {
		return "", err
	}
	b, err := l.store.openBackend(msg.ArtifactRequest{ArtifactOrder: structs.ArtifactOrder{Artifact: *a, Credentials: l.credentials}, For: l.allocation})
	if err != nil {
		return "", err
	}
	defer b.Close()
	if !isPrefix(a) {
		name, err := l.fetchObject(ctx, b, a)
		// A key that has no object may be a folder's, unless a task saved an object there.
		if mayBeFolder := a.Address().Repository && a.SHA256 == ""; !mayBeFolder || !errors.Is(err, backend.ErrAbsent) {
			return name, err
		}
	}
	return l.writeTree(func(t *tree) error { return downloadFolder(ctx, b, a.Address(), t) })
}

// checkSubPath allows a subPath only in a held folder. For any other store, the servers add it to the location.
func checkSubPath(a *structs.Artifact) error {
	if a.SubPath == "" {
		return nil
	}
	switch clean, err := cleanEntryName(a.SubPath); {
	case err != nil || clean != a.SubPath || clean == ".":
		return fmt.Errorf("the subPath %.200q is not a clean path within the artifact", a.SubPath)
	case a.Held == nil:
		return fmt.Errorf("an artifact in %s cannot have a subPath", a.Address().Kind)
	case !a.IsTree():
		return fmt.Errorf("%w: the subPath %.200q needs a folder that was saved with archive: {none: {}}", backend.ErrAbsent, a.SubPath)
	}
	return nil
}

// fetchObject brings an artifact that is one object, or only its subPath.
func (l *loader) fetchObject(ctx context.Context, b backend.Backend, a *structs.Artifact) (string, error) {
	const retries = 2
	name, err := l.download(ctx, b, a, a.SubPath)
	for try := 0; errors.Is(err, backend.ErrRestart) || (try < retries && errors.Is(err, relay.ErrInterrupted)); try++ {
		name, err = l.download(ctx, b, a, a.SubPath)
	}
	// A hard link in the subPath leads to a file outside it, so the whole folder is needed.
	if errors.Is(err, errLinkedOutside) {
		name, err = l.download(ctx, b, a, "")
	}
	if a.Held != nil && errors.Is(err, errChecksum) {
		return "", held.Damaged(a.Held, err)
	}
	if err != nil || a.SubPath == "" {
		return name, err
	}
	name = path.Join(name, a.SubPath)
	_, err = lstatDirect(l.root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: the folder has no %.200q", backend.ErrAbsent, a.SubPath)
	}
	return name, err
}

// download reads an object once, unpacks it and checks it. It skips the entries that are not within subPath.
func (l *loader) download(ctx context.Context, b backend.Backend, a *structs.Artifact, subPath string) (string, error) {
	content, err := b.Get(ctx, a.Address().Key)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if content.Entries {
		return l.writeTree(func(t *tree) error { return t.untar(content, subPath) })
	}
	sum := newDigest()
	stream := bufio.NewReaderSize(io.TeeReader(contextReader{ctx, content}, sum), gunzip.PeekBytes)
	name, err := l.writeTree(func(t *tree) error { return l.unpack(ctx, t, a, subPath, stream) })
	if err == nil {
		err = sum.check(a)
	} else if a.SHA256 != "" && isMalformed(err) {
		// Damage shows first as a broken archive. Read on to the end, since the checksum explains it better.
		if _, readErr := io.Copy(io.Discard, stream); readErr == nil {
			err = cmp.Or(sum.check(a), err)
		}
	}
	if err != nil {
		return "", err
	}
	return l.soleEntry(name)
}

// unpack writes a stored form into a tree, and reads the stream to its end.
func (l *loader) unpack(ctx context.Context, t *tree, a *structs.Artifact, subPath string, stream *bufio.Reader) error {
	switch {
	case a.IsTree():
		return t.untar(stream, subPath)
	case a.Packing == structs.PackingZip:
		return l.spoolAndUnzip(ctx, t, stream)
	case a.Packing == structs.PackingTar:
		return t.untarGzip(stream)
	case a.Packing == structs.PackingUnstated:
		packed, err := gunzip.HoldsTarball(stream)
		if err != nil {
			return err
		}
		if packed {
			return t.untarGzip(stream)
		}
	}
	return t.addFile("file", 0o644, time.Time{}, stream)
}

// spoolAndUnzip copies a zip file to a temporary file first, because its index is at its end.
func (l *loader) spoolAndUnzip(ctx context.Context, t *tree, stream io.Reader) error {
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
