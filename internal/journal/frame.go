package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
)

// A journal is magic, then frames, then zeros. A frame is a header and a record. The header holds:
//
//	4 bytes  the record's length
//	4 bytes  the record's checksum
//	8 bytes  how much of the file was on disk when the frame was written
//	4 bytes  the checksum of the above
//
// A loss of power may keep any part of what was not yet synced, so a good frame after a bad one proves nothing.
// The third field does: damage to what a later frame knew to be on disk is corruption, and any other is a torn tail.
const (
	magic       = "weir journal 1\n"
	headerBytes = 20
)

// ErrCorrupt means that records which had reached the disk are damaged.
var ErrCorrupt = errors.New("the journal is corrupt")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func appendFrame(to, record []byte, synced int64) []byte {
	start := len(to)
	to = binary.BigEndian.AppendUint32(to, uint32(len(record)))
	to = binary.BigEndian.AppendUint32(to, checksum(record))
	to = binary.BigEndian.AppendUint64(to, uint64(synced))
	to = binary.BigEndian.AppendUint32(to, checksum(to[start:]))
	return append(to, record...)
}

func parseFrame(data []byte) (record []byte, synced int64, ok bool) {
	if len(data) < headerBytes || binary.BigEndian.Uint32(data[16:]) != checksum(data[:16]) {
		return nil, 0, false
	}
	length := int64(binary.BigEndian.Uint32(data))
	if length > int64(len(data)-headerBytes) {
		return nil, 0, false
	}
	record = data[headerBytes:][:length]
	return record, int64(binary.BigEndian.Uint64(data[8:])), binary.BigEndian.Uint32(data[4:]) == checksum(record)
}

// Read returns the records of the journal at path, less any torn tail. A missing file has none.
func Read(path string) ([][]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, fmt.Errorf("%s: %w, or was written by a newer version", path, ErrCorrupt)
	}
	var records [][]byte
	end := len(magic)
	for {
		record, _, ok := parseFrame(data[end:])
		if !ok {
			break
		}
		if len(record) > 0 {
			records = append(records, record)
		}
		end += headerBytes + len(record)
	}
	for later := end + 1; later < len(data); later++ {
		if _, synced, ok := parseFrame(data[later:]); ok && synced > int64(end) {
			return nil, fmt.Errorf("%s: %w at byte %d", path, ErrCorrupt, end)
		}
	}
	return records, nil
}
