package transport

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// A frame is a length in four bytes, and a value of that length in msgpack.
const (
	lengthBytes = 4
	// maxHeadBytes bounds the frames of a handshake and those that announce a request.
	maxHeadBytes = 128 << 10
	// maxBodyBytes leaves room for a backup.
	maxBodyBytes = 1<<31 - 1
)

// msgpack passes over unknown fields, so that agents of two versions can talk during an upgrade.
var msgpack = &codec.MsgpackHandle{WriteExt: true}

// frames encodes values to be sent in one write.
func frames(values ...any) ([]byte, error) {
	var all, body []byte
	for _, value := range values {
		if err := codec.NewEncoderBytes(&body, msgpack).Encode(value); err != nil {
			return nil, fmt.Errorf("encoding a %T: %w", value, err)
		}
		if len(body) > maxBodyBytes {
			return nil, fmt.Errorf("a %T of %d bytes is too large to send", value, len(body))
		}
		all = append(binary.BigEndian.AppendUint32(all, uint32(len(body))), body...)
	}
	return all, nil
}

func writeFrame(to io.Writer, value any) error {
	data, err := frames(value)
	if err == nil {
		_, err = to.Write(data)
	}
	return err
}

// readFrame reads nothing beyond the frame.
func readFrame(from io.Reader, maxBytes int64, value any) error {
	var head [lengthBytes]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(head[:]))
	if length > maxBytes {
		return fmt.Errorf("a message claims %d bytes, and at most %d are taken", length, maxBytes)
	}
	// Beyond a small start the buffer grows with what arrives, so a false length cannot claim memory.
	body := bytes.NewBuffer(make([]byte, 0, min(length, maxHeadBytes)+bytes.MinRead))
	if _, err := io.CopyN(body, from, length); err != nil {
		return err
	}
	return codec.NewDecoderBytes(body.Bytes(), msgpack).Decode(value)
}
