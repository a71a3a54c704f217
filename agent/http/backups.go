package http

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const backupMedia = "application/gzip"

var (
	errCutOff = msg.Errorf(msg.CodeUnavailable, "the transfer was cut off, as by a change of leader, and nothing was changed")
	// errUnwanted ends a download that nobody reads.
	errUnwanted = errors.New("the caller wants no more")
)

// lacksStreams reports whether a call that failed before its first part may have reached a server of the first release.
// Such a server has only the methods that carry a whole backup, and refuses any other as an internal error.
func lacksStreams(err error) bool {
	refusal, ok := errors.AsType[*msg.Error](err)
	return ok && refusal.Code == msg.CodeInternal
}

func saveBackup(c *call) error {
	d, options := &download{call: c}, c.queryOptions()
	last, err := wire.Ask(c.Exchange, transport.OperatorStreamBackup, &msg.BackupRequest{QueryOptions: options, Stream: msg.Stream{Exchange: d.send}})
	if d.sent == 0 && lacksStreams(err) {
		last, err = askAs(c, transport.OperatorBackup, &options, func(r *msg.BackupReply) *msg.Part { return &msg.Part{Data: r.Data, QueryMeta: r.QueryMeta} })
	}
	if err == nil {
		if d.sent == 0 {
			c.Writer.Header().Set("Content-Length", strconv.Itoa(len(last.Data)))
		}
		_, err = d.send(*last)
	}
	switch {
	case errors.Is(err, errUnwanted):
		return nil
	case err != nil && d.sent > 0:
		c.Abort(err)
	}
	return err
}

// download writes the parts of a backup as the reply.
type download struct {
	*call
	sent int64
}

func (d *download) send(part msg.Part) (none msg.Part, _ error) {
	if part.Offset != d.sent {
		return none, errCutOff
	}
	if d.sent == 0 {
		d.setMeta("X-Weir-", part.QueryMeta)
		d.Writer.Header().Set("Content-Type", backupMedia)
	}
	d.sent += int64(len(part.Data))
	if _, err := d.Stream().Write(part.Data); err != nil || d.Request.Method == http.MethodHead {
		return none, errUnwanted
	}
	return none, nil
}

// restoreBackup reads the body only as the leader asks for it, which is after that has checked the caller's rights.
func restoreBackup(c *call) (none api.RestoreResult, _ error) {
	u := &upload{body: c.Upload()}
	reply, err := ask(c, transport.OperatorStreamRestore, &msg.StreamRestoreRequest{RequestID: c.requestID(), Stream: msg.Stream{Exchange: u.next}})
	switch {
	case u.buffer == nil && lacksStreams(err):
		reply, err = restoreWhole(c, u.body)
	case u.read > 0 && !u.ended:
		u.body.Discard()
		if msg.CodeOf(err) == msg.CodeOutcomeUnknown {
			err = errCutOff // The leader does nothing before it has the end.
		}
	}
	if err != nil {
		return none, err
	}
	return api.RestoreResult{Index: uint64(reply.Index)}, nil
}

// restoreWhole sends a backup to a leader of the first release.
func restoreWhole(c *call, body io.Reader) (*msg.RestoreReply, error) {
	if _, err := ask(c, transport.TokenAccess, &msg.AccessRequest{Right: structs.RightAdmin}); err != nil {
		return nil, err
	}
	// What is cut off here makes the message too large, which the call then says.
	data, err := io.ReadAll(io.LimitReader(body, int64(limits.RPCMessageBytes.Max)))
	c.Bad = cmp.Or(c.Bad, err)
	return ask(c, transport.OperatorRestore, &msg.RestoreRequest{RequestID: c.requestID(), Data: data})
}

// upload hands out the request's body in parts.
type upload struct {
	body *wire.Upload
	// buffer is nil until the first part is asked for.
	buffer []byte
	read   int64
	// ended is set once the leader has been told that no more follows.
	ended bool
}

func (u *upload) next(wanted msg.Part) (msg.Part, error) {
	if wanted.Offset != u.read {
		return msg.Part{}, errCutOff
	}
	if u.buffer == nil {
		u.buffer = make([]byte, limits.StreamPartBytes)
	}
	n, err := io.ReadFull(u.body, u.buffer)
	if refusal, ok := errors.AsType[*msg.Error](err); ok {
		return msg.Part{}, refusal
	}
	u.read += int64(n)
	u.ended = n == 0
	return msg.Part{Data: u.buffer[:n]}, nil
}
