// Package msgpack holds the two settings with which Weir encodes and decodes MessagePack.
package msgpack

import "github.com/hashicorp/go-msgpack/v2/codec"

// Lenient skips unknown fields, so that processes of two releases can talk during an upgrade.
var Lenient = &codec.MsgpackHandle{WriteExt: true}

// Strict is for stored data. It gives equal values equal bytes, and refuses an unknown field,
// which would otherwise be lost when the data is next written.
var Strict = func() *codec.MsgpackHandle {
	h := &codec.MsgpackHandle{WriteExt: true}
	h.Canonical, h.ErrorIfNoField = true, true
	return h
}()
