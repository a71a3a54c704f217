package artifact

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/weirflow/weir/structs"
)

// Save packs and stores an output, given as a plain tarball with one top entry. It is durable once Save has returned.
func (s *Store) Save(ctx context.Context, out *structs.ArtifactOutput, tarball io.Reader) (structs.Artifact, error) {
	saved := out.Artifact
	if err := s.save(ctx, out, &saved, interruptible{ctx, tarball}); err != nil {
		return out.Artifact, failure("saving", out.Name, err)
	}
	return saved, nil
}

func (s *Store) save(ctx context.Context, out *structs.ArtifactOutput, saved *structs.Artifact, tarball io.Reader) error {
	left, err := readExport(tarball)
	if err != nil {
		return err
	}
	// A folder that S3 keeps file by file has no one stored form, and so neither size nor checksum.
	saved.Folder, saved.Bytes, saved.SHA256 = left.isFolder(), 0, ""
	write := func(w io.Writer) error {
		sum := newDigest()
		buffered := bufio.NewWriterSize(io.MultiWriter(sum, w), bufferBytes)
		if err := left.pack(buffered, out.Packing, out.Level); err != nil {
			return err
		}
		err := buffered.Flush()
		saved.Bytes, saved.SHA256 = sum.bytes, sum.sum()
		return err
	}
	switch {
	case out.Held != nil:
		return s.hold(out.Held, write)
	case out.S3 != nil:
		return s.saveS3(ctx, out, left, write)
	case out.HTTP != nil:
		return s.put(ctx, out, write)
	default:
		return fmt.Errorf("an artifact cannot be saved to %s", kind(&out.Place))
	}
}
