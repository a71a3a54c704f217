package transport

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"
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
