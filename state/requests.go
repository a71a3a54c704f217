package state

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Repeated returns the answer to a write whose request ID has been used before: the first write's receipt
// if the digests match, and a refusal if they do not. It returns nil for a new or empty ID.
func (r Reader) Repeated(id, digest string) *msg.Outcome {
	if id == "" {
		return nil // Nodes' reports have none, and need not wait for the disk.
	}
	earlier := r.Request(id)
	switch {
	case earlier == nil:
		return nil
	case earlier.Digest != digest:
		return &msg.Outcome{Err: msg.Errorf(msg.CodeConflict, "the request ID %q was already used for a different request", id)}
	}
	return &msg.Outcome{Receipt: earlier.Receipt}
}

// Remember keeps a write's receipt for Repeated, with an expiry that forgets it. A write without an ID is not kept.
func (d *Draft) Remember(request structs.Request, now structs.Time) {
	d.Put(requestRows(request, now)...)
}

// requestRows returns a request's record and its expiry, or nothing if it has no ID.
func requestRows(request structs.Request, now structs.Time) []structs.Row {
	if request.ID == "" {
		return nil
	}
	return []structs.Row{new(request), &structs.Expiry{At: now.Add(limits.RequestIDAge), Request: request.ID}}
}

// Request returns the record of an earlier write.
func (r Reader) Request(id string) *structs.Request {
	return get[*structs.Request](r, (&structs.Request{ID: id}).Key())
}
