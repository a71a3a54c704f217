package structs

import "encoding/binary"

// key builds a row's key from parts that sort in the order given.
type key []byte

func newKey() key { return make(key, 0, 64) }

// number appends a length and then the significant bytes, so small numbers are short and all sort.
func (k key) number(n uint64) key {
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], n)
	skip := 0
	for skip < len(digits) && digits[skip] == 0 {
		skip++
	}
	return append(append(k, byte(len(digits)-skip)), digits[skip:]...)
}

// descending appends a number so that larger ones sort first.
func (k key) descending(n int64) key {
	return binary.BigEndian.AppendUint64(k, ^(uint64(n) + 1<<63))
}

// text appends a string and a terminator, so that no part is a prefix of another.
func (k key) text(s string) key { return append(append(k, s...), 0) }
