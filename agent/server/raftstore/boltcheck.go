package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
)

// Bolt trusts its pages. On a damaged one it loops, or crashes in a goroutine of its own, and so does its Tx.Check.
// On a damaged meta page it silently goes back by one write. So the file's tree is walked here before bolt maps it.

// These describe version 2 of bolt's format.
const (
	pageHeadBytes   = 16 // its number in 8 bytes, its kind in 2, its elements in 2, and its further pages in 4
	elementBytes    = 16
	bucketHeadBytes = 16 // its root page in 8 bytes, or zero if that follows here
	metaBytes       = 56 // and then their FNV-1a
	branchPage      = 1
	leafPage        = 2
	metaPage        = 4
	bucketElement   = 1
)

var native = binary.NativeEndian

// boltMeta is what one of the first two pages says.
type boltMeta struct{ pageBytes, root, pages, write uint64 }

// boltWalk is one walk over a file.
type boltWalk struct {
	file io.ReaderAt
	boltMeta
	seen map[uint64]bool
}

// boltKeys follows one bucket's keys, which must rise. Only the top bucket holds others.
type boltKeys struct {
	top  bool
	last []byte
	// least is the key under which a branch has the next.
	least []byte
}

// checkBolt refuses a file that bolt cannot safely open. An absent or empty one is new.
func checkBolt(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	if err := walkBolt(file, uint64(info.Size())); err != nil {
		return damaged(path, err)
	}
	return nil
}

func walkBolt(file io.ReaderAt, size uint64) error {
	meta, err := readBoltMeta(file, 0, 0)
	if err != nil {
		return err
	}
	if other, err := readBoltMeta(file, 1, meta.pageBytes); err != nil {
		return err
	} else if other.write > meta.write {
		meta = other
	}
	if used := meta.pages * meta.pageBytes; used > size {
		return fmt.Errorf("it is cut short, to %d of its %d bytes", size, used)
	}
	walk := boltWalk{file: file, boltMeta: meta, seen: map[uint64]bool{0: true, 1: true}}
	return walk.page(meta.root, &boltKeys{top: true})
}

func readBoltMeta(file io.ReaderAt, number, pageBytes uint64) (boltMeta, error) {
	page := make([]byte, pageHeadBytes+metaBytes+8)
	if _, err := file.ReadAt(page, int64(number*pageBytes)); errors.Is(err, io.EOF) {
		return boltMeta{}, errors.New("it is cut short")
	} else if err != nil {
		return boltMeta{}, err
	}
	meta, sum := page[pageHeadBytes:], fnv.New64a()
	_, _ = sum.Write(meta[:metaBytes])
	if native.Uint64(page) != number || native.Uint16(page[8:]) != metaPage || sum.Sum64() != native.Uint64(meta[metaBytes:]) {
		return boltMeta{}, badPage(number)
	}
	return boltMeta{pageBytes: uint64(native.Uint32(meta[8:])), root: native.Uint64(meta[16:]), pages: native.Uint64(meta[40:]), write: native.Uint64(meta[48:])}, nil
}

func badPage(number uint64) error { return fmt.Errorf("page %d is not as it was written", number) }

func (w *boltWalk) page(number uint64, keys *boltKeys) error {
	if number >= w.pages {
		return fmt.Errorf("it refers to page %d, which it does not have", number)
	}
	head := make([]byte, pageHeadBytes)
	if _, err := w.file.ReadAt(head, int64(number*w.pageBytes)); err != nil {
		return err
	}
	length := 1 + uint64(native.Uint32(head[12:]))
	if native.Uint64(head) != number || number+length > w.pages {
		return badPage(number)
	}
	for i := range length {
		if w.seen[number+i] {
			return badPage(number)
		}
		w.seen[number+i] = true
	}
	page := make([]byte, length*w.pageBytes)
	if _, err := w.file.ReadAt(page, int64(number*w.pageBytes)); err != nil {
		return err
	}
	return w.elements(number, page, keys)
}

// elements checks a page whose keys and values follow its elements without a gap. So a wrong count of them shows too.
func (w *boltWalk) elements(number uint64, page []byte, keys *boltKeys) error {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	next := pageHeadBytes + count*elementBytes
	if next > uint64(len(page)) || kind != leafPage && (kind != branchPage || count == 0) {
		return badPage(number)
	}
	for i := range count {
		at := pageHeadBytes + i*elementBytes
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		flags, offset, keyBytes, valueBytes := field(0), field(1), field(2), field(3)
		if kind == branchPage {
			flags, offset, keyBytes, valueBytes = 0, field(0), field(1), 0
		}
		if at+offset != next || keyBytes == 0 || next+keyBytes+valueBytes > uint64(len(page)) {
			return badPage(number)
		}
		key, value := page[next:][:keyBytes], page[next+keyBytes:][:valueBytes]
		next += keyBytes + valueBytes
		if bytes.Compare(key, keys.last) <= 0 || bytes.Compare(key, keys.least) < 0 {
			return badPage(number)
		}
		var err error
		switch {
		case kind == branchPage:
			keys.least = key
			err = w.page(native.Uint64(page[at+8:]), keys)
		case keys.top && flags == bucketElement:
			keys.last, err = key, w.bucket(number, value)
		case !keys.top && flags == 0:
			keys.last = key
		default:
			err = badPage(number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bucket checks the bucket that a value of a page describes.
func (w *boltWalk) bucket(number uint64, value []byte) error {
	switch {
	case len(value) == bucketHeadBytes:
		return w.page(native.Uint64(value), &boltKeys{})
	case len(value) < bucketHeadBytes+pageHeadBytes || native.Uint64(value) != 0 || native.Uint16(value[bucketHeadBytes+8:]) != leafPage:
		return badPage(number)
	}
	return w.elements(number, value[bucketHeadBytes:], &boltKeys{})
}
