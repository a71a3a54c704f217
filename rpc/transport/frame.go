package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A frame is a length in four bytes, followed by a value of that length in msgpack.
// Decoding skips unknown fields, so that agents of two releases can talk during an upgrade.
const lengthBytes = 4

// encodeFrames encodes values as consecutive frames, to be sent in one write.
func encodeFrames(values ...any) ([]byte, error) {
	var all, body []byte
	for _, value := range values {
		if err := codec.NewEncoderBytes(&body, msgpack.Lenient).Encode(value); err != nil {
			return nil, fmt.Errorf("encoding a %T: %w", value, err)
		}
		if err := limits.RPCMessageBytes.Check("a message between agents", len(body)); err != nil {
			return nil, msg.Errorf(msg.CodeTooLarge, "%v", err)
		}
		all = append(binary.BigEndian.AppendUint32(all, uint32(len(body))), body...)
	}
	return all, nil
}

func writeFrame(to io.Writer, value any) error {
	data, err := encodeFrames(value)
	if err == nil {
		_, err = to.Write(data)
	}
	return err
}

func readLength(from io.Reader, limit limits.Limit) (int64, error) {
	var head [lengthBytes]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return 0, err
	}
	length := int64(binary.BigEndian.Uint32(head[:]))
	if length > int64(limit.Max) {
		return 0, &limits.ExceededError{Limit: limit, What: fmt.Sprintf("a message of %d bytes", length)}
	}
	return length, nil
}

// readFrame decodes one frame into value, and reads nothing beyond it.
func readFrame(from io.Reader, limit limits.Limit, value any) error {
	length, err := readLength(from, limit)
	if err != nil {
		return err
	}
	return readBody(from, length, value)
}

// noMemoryError is the refusal of a frame for which there is no memory. Its length is how much is left unread.
type noMemoryError struct {
	error
	length int64
}

// readMessage is readFrame for a request, a reply or a part. It first waits until the account in ctx has the memory for it.
func readMessage(ctx context.Context, from io.Reader, value any) error {
	length, err := readLength(from, limits.RPCMessageBytes)
	if err != nil {
		return err
	}
	// Decoded, a message is about twice as large, since the frame leaves out empty fields.
	if err := memory.Of(ctx).Need(ctx, 2*memory.Copies*int(length)); err != nil {
		return noMemoryError{err, length}
	}
	return readBody(from, length, value)
}

func readBody(from io.Reader, length int64, value any) error {
	// Beyond a small start the buffer grows with what arrives, so a false length cannot claim memory.
	body := bytes.NewBuffer(make([]byte, 0, min(length, int64(limits.RPCHeadBytes.Max))+bytes.MinRead))
	if _, err := io.CopyN(body, from, length); err != nil {
		return err
	}
	return codec.NewDecoderBytes(body.Bytes(), msgpack.Lenient).Decode(value)
}

func skipFrame(from io.Reader) error {
	length, err := readLength(from, limits.RPCMessageBytes)
	if err == nil {
		_, err = io.CopyN(io.Discard, from, length)
	}
	return err
}
