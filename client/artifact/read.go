package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Read returns a chunk of the stored form of an artifact that this node holds, or that is in S3. All but the last are full.
func (s *Store) Read(ctx context.Context, request *msg.ArtifactRequest) (reply *msg.ArtifactReply, err error) {
	switch {
	case request.Offset < 0:
		return nil, msg.Errorf(msg.CodeInvalid, "the artifact offset %d is negative", request.Offset)
	case request.Held != nil:
		reply, err = s.readHeld(&request.Artifact, request.Offset)
	case request.S3 != nil:
		reply, err = s.readS3(ctx, request)
	default:
		return nil, msg.Errorf(msg.CodeInvalid, "a node does not serve an artifact in %s", kind(&request.Place))
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isAbsent(err):
		return nil, msg.Errorf(msg.CodeNotFound, "%v", err)
	default:
		return nil, msg.Errorf(msg.CodeOf(err), "%v", err)
	}
}

// chunkAt returns a reply with room for what there is at offset.
func chunkAt(offset, size int64) *msg.ArtifactReply {
	left := max(size-offset, 0)
	return &msg.ArtifactReply{Data: make([]byte, min(left, msg.ArtifactChunkBytes)), More: left > msg.ArtifactChunkBytes}
}

// readHeld refuses a file of another size than was saved, which a plain download would take for the whole.
func (s *Store) readHeld(a *structs.Artifact, offset int64) (*msg.ArtifactReply, error) {
	file, err := s.openHeld(a.Held)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, gone(a.Held)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if a.SHA256 != "" && info.Size() != a.Bytes {
		return nil, s.damaged(a.Held, fmt.Errorf("the artifact %q was saved as %d bytes, and now has %d", a.Held.Name, a.Bytes, info.Size()))
	}
	reply := chunkAt(offset, info.Size())
	_, err = file.ReadAt(reply.Data, offset)
	return reply, err
}
