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

// This file parses bolt's private page format, because bbolt 1.5 offers no safe way to check a damaged file:
//   - Tx.Check, and an Open for writing, walk the tree in a goroutine of their own, where a bad key length or page number
//     ends the process. Neither recover nor debug.SetPanicOnFault reaches that goroutine.
//   - A cursor can be guarded, but it does not show the keys of branch pages, and it follows a cycle of pages for ever.
//   - If the newer meta page is damaged, bolt silently uses the older one, which may forget a vote.

// These describe version 2 of bolt's format.
const (
	pageHeaderBytes   = 16 // the page's number in 8 bytes, its kind in 2, its count of elements in 2, and its overflow pages in 4
	elementBytes      = 16 // in a leaf: flags, offset, key length and value length; in a branch: offset, key length and child page
	bucketHeaderBytes = 16 // begins with the bucket's root page, which is zero if the page follows inline
	metaBytes         = 56 // followed by their FNV-1a checksum
	branchPage        = 1
	leafPage          = 2
	metaPage          = 4
	bucketFlag        = 1
)

var native = binary.NativeEndian

// boltMeta is the content of page 0 or 1. The one with the higher txID is current.
type boltMeta struct{ pageBytes, root, pages, txID uint64 }

// boltWalk visits every page that the current meta page leads to.
type boltWalk struct {
	boltMeta
	file io.ReaderAt
	seen map[uint64]bool
}

// bucketWalk follows the keys of one bucket, which must ascend.
type bucketWalk struct {
	// isRoot marks the one bucket that holds other buckets.
	isRoot bool
	// The next key must be above lastKey, and not below branchKey, under which its parent lists its page.
	lastKey, branchKey []byte
}

// checkBolt refuses a file that bolt cannot safely open. An absent or empty file is a new one.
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
	var meta boltMeta
	for number := range uint64(2) {
		next, err := readBoltMeta(file, number, meta.pageBytes)
		if err != nil {
			return err
		}
		if number == 0 || next.txID > meta.txID {
			meta = next
		}
	}
	if used := meta.pages * meta.pageBytes; used > size {
		return fmt.Errorf("it is cut short, to %d of its %d bytes", size, used)
	}
	walk := boltWalk{file: file, boltMeta: meta, seen: map[uint64]bool{0: true, 1: true}}
	return walk.checkPage(meta.root, &bucketWalk{isRoot: true})
}

func readBoltMeta(file io.ReaderAt, number, pageBytes uint64) (boltMeta, error) {
	page := make([]byte, pageHeaderBytes+metaBytes+8)
	if _, err := file.ReadAt(page, int64(number*pageBytes)); errors.Is(err, io.EOF) {
		return boltMeta{}, errors.New("it is cut short")
	} else if err != nil {
		return boltMeta{}, err
	}
	meta, sum := page[pageHeaderBytes:], fnv.New64a()
	_, _ = sum.Write(meta[:metaBytes])
	if native.Uint64(page) != number || native.Uint16(page[8:]) != metaPage || sum.Sum64() != native.Uint64(meta[metaBytes:]) {
		return boltMeta{}, badPage(number)
	}
	return boltMeta{pageBytes: uint64(native.Uint32(meta[8:])), root: native.Uint64(meta[16:]), pages: native.Uint64(meta[40:]), txID: native.Uint64(meta[48:])}, nil
}

func badPage(number uint64) error { return fmt.Errorf("page %d is not as it was written", number) }

// checkPage checks a page and all below it. No page may be reached twice.
func (w *boltWalk) checkPage(number uint64, bucket *bucketWalk) error {
	if number >= w.pages {
		return fmt.Errorf("it refers to page %d, which it does not have", number)
	}
	header := make([]byte, pageHeaderBytes)
	if _, err := w.file.ReadAt(header, int64(number*w.pageBytes)); err != nil {
		return err
	}
	length := 1 + uint64(native.Uint32(header[12:]))
	for i := range length {
		if native.Uint64(header) != number || number+i >= w.pages || w.seen[number+i] {
			return badPage(number)
		}
		w.seen[number+i] = true
	}
	page := make([]byte, length*w.pageBytes)
	if _, err := w.file.ReadAt(page, int64(number*w.pageBytes)); err != nil {
		return err
	}
	return w.checkElements(number, page, bucket)
}

// checkElements requires the keys and values to follow the elements without a gap, which also reveals a wrong count.
func (w *boltWalk) checkElements(number uint64, page []byte, bucket *bucketWalk) error {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	next := pageHeaderBytes + count*elementBytes
	if next > uint64(len(page)) || kind != leafPage && (kind != branchPage || count == 0) {
		return badPage(number)
	}
	for i := range count {
		at := pageHeaderBytes + i*elementBytes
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
		var err error
		switch {
		case bytes.Compare(key, bucket.lastKey) <= 0 || bytes.Compare(key, bucket.branchKey) < 0:
			err = badPage(number)
		case kind == branchPage:
			bucket.branchKey = key
			err = w.checkPage(native.Uint64(page[at+8:]), bucket)
		case bucket.isRoot && flags == bucketFlag:
			bucket.lastKey = key
			err = w.checkBucket(number, value)
		case !bucket.isRoot && flags == 0:
			bucket.lastKey = key
		default:
			err = badPage(number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBucket checks the bucket that value describes, which lies on the page with that number.
func (w *boltWalk) checkBucket(number uint64, value []byte) error {
	switch {
	case len(value) == bucketHeaderBytes:
		return w.checkPage(native.Uint64(value), &bucketWalk{})
	case len(value) < bucketHeaderBytes+pageHeaderBytes || native.Uint64(value) != 0 || native.Uint16(value[bucketHeaderBytes+8:]) != leafPage:
		return badPage(number)
	}
	return w.checkElements(number, value[bucketHeaderBytes:], &bucketWalk{})
}
