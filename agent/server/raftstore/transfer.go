package raftstore

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
)

// A snapshot's folder may hold a checkpoint of the history beside its state file. Raft sends a snapshot as one stream, which is then
// fsm.TransferMagic and a tarball of the checkpoint's files and, last, the state file. The receiver takes it apart again as it arrives.
const (
	checkpointDir = "history"
	tarBlock      = 512
)

// Open returns an fsm.CheckpointSource if the snapshot has a checkpoint. The size is then that of the whole stream.
func (s *snapshotFiles) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.SnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	source := &checkpointSource{content: content, contentBytes: meta.Size, dir: filepath.Join(s.dir, id, checkpointDir)}
	entries, err := os.ReadDir(source.dir)
	// A newer snapshot appears before this one is removed, so without one the listing is complete.
	if listed, _ := s.List(); len(listed) == 0 || listed[0].ID != id {
		return nil, nil, errors.Join(fmt.Errorf("a newer snapshot has replaced %s: %w", id, fs.ErrNotExist), content.Close())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return meta, content, nil
	}
	padded := func(size int64) int64 { return tarBlock + (size+tarBlock-1)/tarBlock*tarBlock }
	meta.Size = int64(len(fsm.TransferMagic)) + padded(meta.Size) + 2*tarBlock
	for _, entry := range entries {
		info, infoErr := entry.Info()
		if infoErr != nil {
			return nil, nil, errors.Join(infoErr, content.Close())
		}
		source.files, meta.Size = append(source.files, info), meta.Size+padded(info.Size())
	}
	if err != nil {
		return nil, nil, errors.Join(err, content.Close())
	}
	source.hold = func() func() { return s.holds.add(meta.Index) }
	return meta, source, nil
}

// checkpointSource does no work before its first Read, since Raft also opens a snapshot for each attempt to reach a dead server.
type checkpointSource struct {
	content      io.ReadCloser
	contentBytes int64
	dir          string
	files        []fs.FileInfo
	hold         func() (release func())

	stream  *io.PipeReader
	packing sync.WaitGroup
	release func()
}

func (s *checkpointSource) Parts() (io.Reader, string) { return s.content, s.dir }

func (s *checkpointSource) Read(p []byte) (int, error) {
	if s.stream == nil {
		var to *io.PipeWriter
		s.stream, to = io.Pipe()
		s.release = s.hold()
		s.packing.Go(func() { to.CloseWithError(s.pack(to)) })
	}
	return s.stream.Read(p)
}

func (s *checkpointSource) Close() error {
	if s.stream != nil {
		s.stream.Close()
		s.packing.Wait()
		s.release()
	}
	return s.content.Close()
}

func (s *checkpointSource) pack(to io.Writer) error {
	// All files are opened first, because the next snapshot removes this one.
	var files []io.Reader
	for _, info := range s.files {
		file, err := os.Open(filepath.Join(s.dir, info.Name()))
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	if _, err := io.WriteString(to, fsm.TransferMagic); err != nil {
		return err
	}
	tarball := tar.NewWriter(to)
	add := func(name string, size int64, content io.Reader) error {
		// The GNU format has one block for a header, however large the file.
		if err := tarball.WriteHeader(&tar.Header{Name: name, Size: size, Format: tar.FormatGNU}); err != nil {
			return err
		}
		_, err := io.Copy(tarball, content)
		return err
	}
	for i, info := range s.files {
		if err := add(info.Name(), info.Size(), files[i]); err != nil {
			return err
		}
	}
	if err := add(stateFile, s.contentBytes, s.content); err != nil {
		return err
	}
	return tarball.Close()
}

// checkpointSink is an fsm.CheckpointSink, which also takes the stream of a checkpointSource.
type checkpointSink struct {
	raft.SnapshotSink
	// dir is where the checkpoint goes.
	dir string
	// stream is set by the first Write. stored waits until all of it has been stored.
	stream *io.PipeWriter
	stored func() error
}

func (s *checkpointSink) Attach(checkpoint string) error {
	if err := os.Rename(checkpoint, s.dir); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(s.dir))
}

func (s *checkpointSink) Write(p []byte) (int, error) {
	if s.stream == nil {
		from, to := io.Pipe()
		result := make(chan error, 1)
		s.stream, s.stored = to, sync.OnceValue(func() error { return <-result })
		go func() {
			err := WrapFullDisk(s.store(bufio.NewReader(from)))
			from.CloseWithError(err)
			result <- err
		}()
	}
	return s.stream.Write(p)
}

// isTransfer reports whether a stream is that of a checkpointSource. It takes nothing from the stream.
func isTransfer(stream *bufio.Reader) bool {
	head, _ := stream.Peek(len(fsm.TransferMagic))
	return string(head) == fsm.TransferMagic
}

func (s *checkpointSink) store(from *bufio.Reader) error {
	if !isTransfer(from) {
		_, err := io.Copy(s.SnapshotSink, from)
		return err
	}
	_, _ = from.Discard(len(fsm.TransferMagic)) // Peek has read them.
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return err
	}
	for tarball := tar.NewReader(from); ; {
		header, err := tarball.Next()
		switch {
		case err != nil:
			return fmt.Errorf("reading the leader's snapshot: %w", err)
		case header.Name == stateFile:
			_, err := io.Copy(s.SnapshotSink, tarball)
			if err == nil {
				_, err = io.Copy(io.Discard, from)
			}
			return errors.Join(err, disk.Sync(s.dir), disk.Sync(filepath.Dir(s.dir)))
		case header.Name != filepath.Base(header.Name):
			return fmt.Errorf("the leader's snapshot has the file %q, which lies outside it", header.Name)
		}
		if err := writeSynced(filepath.Join(s.dir, header.Name), tarball); err != nil {
			return err
		}
	}
}

func writeSynced(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// endStream waits until all that was written has been stored.
func (s *checkpointSink) endStream() error {
	if s.stream == nil {
		return nil
	}
	s.stream.Close()
	return s.stored()
}

func (s *checkpointSink) Close() error {
	if err := s.endStream(); err != nil {
		return errors.Join(err, s.SnapshotSink.Cancel())
	}
	return s.SnapshotSink.Close()
}

func (s *checkpointSink) Cancel() error {
	_ = s.endStream() // The caller has its own error.
	return s.SnapshotSink.Cancel()
}

// unpackNewest takes the newest snapshot apart if it is still one stream. A server of format 1 stores what a newer leader
// sends it as it comes, and drops its own snapshot before it finds that it cannot read the new one.
func (s *snapshotFiles) unpackNewest() error {
	listed, err := s.List()
	if err != nil || len(listed) == 0 {
		return err
	}
	// Raft's own Open would read the whole file for its checksum, so only a stream goes through that.
	path := filepath.Join(s.dir, listed[0].ID, stateFile)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !isTransfer(bufio.NewReader(file)) {
		return nil
	}
	meta, stream, err := s.SnapshotStore.Open(listed[0].ID)
	if err != nil {
		return damaged(path, err)
	}
	defer stream.Close()
	_, peers := raft.NewInmemTransport("")
	sink, err := s.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, peers)
	if err != nil {
		return err
	}
	if _, err := io.Copy(sink, stream); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
