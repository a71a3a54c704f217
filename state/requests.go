package state

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Repeated returns the answer to a write whose request ID has been used before in its namespace: the first write's receipt
// if the digests match, and a refusal if they do not. It returns nil for a new or empty ID.
func (r Reader) Repeated(namespace, id, digest string) *msg.Outcome {
	earlier := r.Request(namespace, id)
	switch {
	case earlier == nil:
		return nil
	case earlier.Digest != digest:
		return &msg.Outcome{Err: msg.Errorf(msg.CodeConflict, "the request ID %q was already used for a different request", id)}
	}
	return &msg.Outcome{Receipt: earlier.Receipt}
}

// Request returns the record of an earlier write in a namespace. A record of format 1 has no namespace, and counts in all of them.
func (r Reader) Request(namespace, id string) *structs.Request {
	if id == "" {
		return nil // Nodes' reports have none, and need not wait for the disk.
	}
	// The key of format 1 is a prefix of all the others, so one read settles the usual case of a new ID.
	first := First(scan[*structs.Request](r, (&structs.Request{ID: id}).Key(), ""))
	if first == nil || first.ID == id && (first.Namespace == "" || first.Namespace == namespace) {
		return first
	}
	return get[*structs.Request](r, (&structs.Request{Namespace: namespace, ID: id}).Key())
}

// CheckRoomToRemember refuses a write with a request ID if its namespace has too many. No ID is ever forgotten early,
// since a repeat would then be applied twice. Writes other than submissions have a quarter more room, so that a flood can be stopped.
func (r Reader) CheckRoomToRemember(write msg.Write) *msg.Error {
	if write.RequestID == "" {
		return nil
	}
	used := r.Quota(write.Namespace()).RequestBytes
	if _, submits := write.Event.(msg.SubmitEvent); !submits {
		used -= limits.IdempotencyBytes.Max / 4
	}
	if err := limits.IdempotencyBytes.Check("the record of the last day's idempotency keys", used); err != nil {
		return msg.Errorf(msg.CodeOverloaded, "in namespace %s, %v; nothing was done, and there will be room as keys turn a day old", write.Namespace(), err)
	}
	return nil
}

// Remember keeps the receipt of a write that was not Repeated, with an expiry that forgets it. A write without an ID is not kept.
func (d *Draft) Remember(write msg.Write, receipt structs.Receipt, now structs.Time) {
	if write.RequestID == "" {
		return
	}
	request := structs.Request{Namespace: write.Namespace(), ID: write.RequestID, Digest: write.Digest, Receipt: receipt}
	request.Bytes = requestBytes(&request)
	d.Put(requestRows(request, now)...)
	d.countRequest(&request, 1)
}

// Forget removes the record whose time is up.
func (d *Draft) Forget(expiry *structs.Expiry) {
	if request := get[*structs.Request](d.Reader, (&structs.Request{Namespace: expiry.Namespace, ID: expiry.Request}).Key()); request != nil {
		d.Delete(request)
		d.countRequest(request, -1)
	}
}

func (d *Draft) countRequest(request *structs.Request, n int) {
	f := d.Quota(request.Namespace)
	f.RequestBytes += n * request.Bytes
	d.PutQuota(f)
}

// requestBytes estimates what a record and its expiry take on a server's disk.
func requestBytes(r *structs.Request) int {
	const forRows, forObject, forNodeOrToken = 192, 16, 1024
	n := forRows + 2*len(r.ID)
	if w := r.Receipt.Workflow; w != nil {
		n += len(w.Name) + len(w.Message) + len(w.Fault) + len(w.CollectError)
	}
	for _, o := range r.Receipt.Objects {
		n += forObject + len(o.Namespace) + len(o.Name) + len(o.Note)
	}
	if r.Receipt.Lock != nil {
		n += len(r.Receipt.Lock.Name)
	}
	if r.Receipt.Node != nil || r.Receipt.Token != nil {
		n += forNodeOrToken
	}
	return n
}

// requestRows returns a request's record and its expiry, or nothing if it has no ID.
func requestRows(request structs.Request, now structs.Time) []structs.Row {
	if request.ID == "" {
		return nil
	}
	return []structs.Row{new(request), &structs.Expiry{At: now.Add(limits.RequestIDAge), Namespace: request.Namespace, Request: request.ID}}
}
