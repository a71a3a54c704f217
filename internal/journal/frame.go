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

// A journal is magic, then at least one frame, then zeros. A frame is a header and a record. The header holds:
//
//	4 bytes  the record's length
//	4 bytes  the record's checksum
//	8 bytes  how much of the file was on disk when the frame was written
//	8 bytes  how long the file on disk was then
//	4 bytes  the checksum of the above
//
// A loss of power may keep any part of what was not yet synced, so a good frame after a bad one proves nothing.
// The third field decides: damage to bytes that a later frame knew to be on disk is corruption, and any other damage
// is a torn tail, a write that never finished.
// The fourth tells a file that was cut short from one that had yet to grow.
const (
	magic       = "weir journal 1\n"
	headerBytes = 28
)

// ErrCorrupt means that records which had reached the disk are damaged.
var ErrCorrupt = errors.New("the journal is corrupt")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// onDisk is what is known to have been synced: the frames up to end, in a file of that size.
type onDisk struct{ end, size int64 }

func appendFrame(to, record []byte, synced onDisk) []byte {
	start := len(to)
	to = binary.BigEndian.AppendUint32(to, uint32(len(record)))
	to = binary.BigEndian.AppendUint32(to, checksum(record))
	to = binary.BigEndian.AppendUint64(to, uint64(synced.end))
	to = binary.BigEndian.AppendUint64(to, uint64(synced.size))
	to = binary.BigEndian.AppendUint32(to, checksum(to[start:]))
	return append(to, record...)
}

// parseFrame reads the frame at the start of data. It returns synced if the header is good, even if the record is not.
func parseFrame(data []byte) (record []byte, synced onDisk, ok bool) {
	if len(data) < headerBytes || binary.BigEndian.Uint32(data[24:]) != checksum(data[:24]) {
		return nil, onDisk{}, false
	}
	synced = onDisk{int64(binary.BigEndian.Uint64(data[8:])), int64(binary.BigEndian.Uint64(data[16:]))}
	length := int64(binary.BigEndian.Uint32(data))
	if length > int64(len(data)-headerBytes) {
		return nil, synced, false
	}
	record = data[headerBytes:][:length]
	return record, synced, binary.BigEndian.Uint32(data[4:]) == checksum(record)
}

// encodeFile returns the content of a rewritten journal. That file appears whole or not at all, so each frame
// marks all before it as on disk, and an empty frame at the end does so for the last record.
func encodeFile(records [][]byte) []byte {
	size := len(magic) + headerBytes
	for _, record := range records {
		size += headerBytes + len(record)
	}
	content := append(make([]byte, 0, size), magic...)
	for _, record := range records {
		content = appendFrame(content, record, onDisk{int64(len(content)), int64(size)})
	}
	return appendFrame(content, nil, onDisk{int64(len(content)), int64(size)})
}

// Read returns the records of the journal at path, less any torn tail. A missing file has none.
func Read(path string) ([][]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	records, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return records, nil
}

func parse(data []byte) (records [][]byte, err error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, fmt.Errorf("%w, or was written by a newer version", ErrCorrupt)
	}
	end := len(magic)
	for {
		record, synced, ok := parseFrame(data[end:])
		if synced.size > int64(len(data)) {
			return nil, fmt.Errorf("%w: it is cut short, to %d of its %d bytes", ErrCorrupt, len(data), synced.size)
		}
		if !ok {
			break
		}
		if len(record) > 0 {
			records = append(records, record)
		}
		end += headerBytes + len(record)
	}
	// The good frames stop at end. That is corruption if there was none, or if a later frame says that more was on disk.
	damaged := end == len(magic)
	for later := end + 1; later < len(data) && !damaged; later++ {
		_, synced, ok := parseFrame(data[later:])
		damaged = ok && synced.end > int64(end)
	}
	if damaged {
		return nil, fmt.Errorf("%w at byte %d", ErrCorrupt, end)
	}
	return records, nil
}
