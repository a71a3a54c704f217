package raftstore

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/disk"
)

// A snapshot's folder may hold a checkpoint of the history beside its state file. Raft sends a snapshot as one stream, which is then
// tarMarker and a tarball of the checkpoint's files and, last, the state file. The receiver takes it apart again as it arrives.
const (
	checkpointDir = "history"
	// tarMarker begins no state file.
	tarMarker = 0
	tarBlock  = 512
)

// Open returns an fsm.CheckpointSource if the snapshot has a checkpoint. The size is then that of the whole stream.
func (s *snapshotFiles) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.SnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	source := &checkpointSource{content: content, contentBytes: meta.Size, dir: filepath.Join(s.dir, id, checkpointDir)}
	entries, err := os.ReadDir(source.dir)
	if errors.Is(err, fs.ErrNotExist) {
		// If a newer snapshot has just replaced this one, the receiver finds the checkpoint missing, and Raft tries again.
		return meta, content, nil
	}
	padded := func(size int64) int64 { return tarBlock + (size+tarBlock-1)/tarBlock*tarBlock }
	meta.Size = 1 + padded(meta.Size) + 2*tarBlock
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
	if _, err := to.Write([]byte{tarMarker}); err != nil {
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
	dir     string
	started bool
	// stream is set while a tarball arrives. unpacked then gives the result of unpacking it.
	stream   *io.PipeWriter
	unpacked func() error
}

func (s *checkpointSink) Attach(checkpoint string) error {
	if err := os.Rename(checkpoint, s.dir); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(s.dir))
}

func (s *checkpointSink) Write(p []byte) (int, error) {
	if !s.started && len(p) > 0 && p[0] == tarMarker {
		from, to := io.Pipe()
		result := make(chan error, 1)
		s.stream, s.unpacked = to, sync.OnceValue(func() error { return <-result })
		go func() {
			err := WrapFullDisk(s.unpack(from))
			from.CloseWithError(err)
			result <- err
		}()
	}
	s.started = s.started || len(p) > 0
	if s.stream != nil {
		return s.stream.Write(p)
	}
	return s.SnapshotSink.Write(p)
}

func (s *checkpointSink) unpack(from io.Reader) error {
	if _, err := io.CopyN(io.Discard, from, 1); err != nil {
		return err
	}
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

// endStream waits until all of a tarball has been unpacked, if one has arrived.
func (s *checkpointSink) endStream() error {
	if s.stream == nil {
		return nil
	}
	s.stream.Close()
	return s.unpacked()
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
