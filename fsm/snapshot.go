package fsm

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"iter"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/klauspost/compress/gzip"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A snapshot is the magic, the format version in one byte, the records, and a SHA-256 of all that.
// A record is its table in one byte, the length of its row in four, and the row in msgpack.
// A record of zeros ends the list. With a key, everything after the version is compressed and then encrypted.
const (
	magic           = "WEIRSNAP"
	recordHeadBytes = 5
	bufferBytes     = 64 << 10
)

type recordHead [recordHeadBytes]byte

// Digest is a hash of all the rows of a view. Replicas at one index have equal digests.
func Digest(view *state.View) (string, error) {
	sum, _, err := writeSnapshot(io.Discard, view, nil)
	return hex.EncodeToString(sum), err
}

// writeSnapshot returns the snapshot's SHA-256, and the size of its records before compression.
func writeSnapshot(to io.Writer, view *state.View, keys encryption.Keyring) (sum []byte, size int64, err error) {
	return writeRows(to, view.Cluster().DataFormat(), view.Rows(), keys)
}

// writeRows is writeSnapshot for the rows of a state of the given format.
func writeRows(to io.Writer, format int, rows iter.Seq[structs.Row], keys encryption.Keyring) (sum []byte, size int64, err error) {
	hash := sha256.New()
	if _, err := io.MultiWriter(to, hash).Write(append([]byte(magic), byte(format))); err != nil {
		return nil, 0, err
	}
	if len(keys) == 0 || format < firstEncryptedFormat {
		return writeRecords(to, rows, hash)
	}
	encrypted, err := keys.Encrypt(to)
	if err != nil {
		return nil, 0, err
	}
	// Compression comes first, because a backup's own gzip cannot shrink encrypted data.
	compressed, _ := gzip.NewWriterLevel(encrypted, gzip.BestSpeed) // The level is valid.
	sum, size, err = writeRecords(compressed, rows, hash)
	return sum, size, cmp.Or(err, compressed.Close(), encrypted.Close())
}

func writeRecords(to io.Writer, rows iter.Seq[structs.Row], hash hash.Hash) (sum []byte, size int64, err error) {
	out := bufio.NewWriterSize(io.MultiWriter(to, hash), bufferBytes)
	var failure error // A bufio.Writer repeats its first failure.
	write := func(data []byte) {
		_, failure = out.Write(data)
		size += int64(len(data))
	}
	var head recordHead
	var body []byte
	encoder := codec.NewEncoderBytes(&body, msgpack.Strict)
	for row := range rows {
		encoder.ResetBytes(&body)
		if err := encoder.Encode(row); err != nil {
			return nil, 0, fmt.Errorf("encoding a row of the table %s: %w", row.Table(), err)
		}
		head[0] = byte(row.Table())
		binary.BigEndian.PutUint32(head[1:], uint32(len(body)))
		write(head[:])
		write(body)
		if failure != nil {
			return nil, 0, failure
		}
	}
	write(make([]byte, recordHeadBytes))
	if err := out.Flush(); err != nil {
		return nil, 0, err
	}
	sum = hash.Sum(nil)
	_, err = to.Write(sum)
	return sum, size, err
}

// readSnapshot hands each row to put. The rows may be trusted only if it returns no error, since the checksum comes last.
func readSnapshot(from io.Reader, keys encryption.Keyring, put func(structs.Row)) (size int64, err error) {
	hash := sha256.New()
	if err := readHeader(io.TeeReader(from, hash)); err != nil {
		return 0, err
	}
	buffered, err := openRecords(from, keys)
	if err != nil {
		return 0, asDamage(err)
	}
	in := io.TeeReader(buffered, hash)

	var head recordHead
	var body bytes.Buffer
	decoder := codec.NewDecoderBytes(nil, msgpack.Strict)
	for {
		if _, err := io.ReadFull(in, head[:]); err != nil {
			return 0, asDamage(err)
		}
		if head == (recordHead{}) {
			return size, checkTrailer(buffered, hash.Sum(nil))
		}
		// The buffer grows with what arrives, so a damaged length cannot claim memory.
		body.Reset()
		n, err := io.CopyN(&body, in, int64(binary.BigEndian.Uint32(head[1:])))
		if err != nil {
			return 0, asDamage(err)
		}
		if n == 0 {
			return 0, corrupt("a record is empty")
		}
		decoder.ResetBytes(body.Bytes())
		row, err := decodeRow(decoder, structs.Table(head[0]))
		if err != nil {
			return 0, err
		}
		if err := checkFullyRead(decoder, body.Bytes()); err != nil {
			return 0, err
		}
		put(row)
		size += recordHeadBytes + n
	}
}

// openRecords returns what follows the header, decrypted if need be. The first byte tells which, since no table has the number encryption.Marker.
func openRecords(from io.Reader, keys encryption.Keyring) (io.Reader, error) {
	buffered := bufio.NewReaderSize(from, bufferBytes)
	if first, err := buffered.Peek(1); err != nil || first[0] != encryption.Marker {
		return buffered, err
	}
	decrypted, err := keys.Decrypt(buffered)
	if err != nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(decrypted)
	return bufio.NewReaderSize(unpacked, bufferBytes), err
}

func readHeader(in io.Reader) error {
	var header [len(magic) + 1]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return asDamage(err)
	}
	if string(header[:len(magic)]) != magic {
		return corrupt("it does not begin as a snapshot does")
	}
	return checkVersion(int(header[len(magic)]))
}

// checkTrailer checks that the checksum, and nothing else, follows the records.
func checkTrailer(in io.Reader, sum []byte) error {
	end, err := io.ReadAll(io.LimitReader(in, sha256.Size+1))
	switch {
	case err != nil:
		return asDamage(err)
	case len(end) < sha256.Size:
		return asDamage(io.EOF)
	case len(end) > sha256.Size:
		return corrupt("bytes follow its end")
	case !bytes.Equal(end, sum):
		return corrupt("its checksum does not match")
	}
	return nil
}
