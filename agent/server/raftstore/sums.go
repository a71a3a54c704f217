package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// summedLog keeps a checksum in each entry's Extensions, which nothing else uses.
// A plan has one of its own, but that leaves out the entry's index, term and type, and changes of members.
type summedLog struct {
	raft.LogStore
	path string
}

func entrySum(entry *raft.Log) []byte {
	head := append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, entry.Index), entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

func (l summedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l summedLog) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = entrySum(entry)
	}
	return l.LogStore.StoreLogs(summed)
}

func (l summedLog) GetLog(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	switch err := l.LogStore.GetLog(index, entry); {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil:
		return damaged(l.path, fmt.Errorf("entry %d cannot be read: %w", index, err))
	case entry.Index != index || !bytes.Equal(entry.Extensions, entrySum(entry)):
		return damaged(l.path, fmt.Errorf("the checksum of entry %d does not match", index))
	}
	entry.Extensions = nil
	return nil
}
