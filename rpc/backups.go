package rpc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveBackups() {
	serve(e, transport.OperatorStreamBackup, operators, e.streamBackup)
	serve(e, transport.OperatorStreamRestore, operators, spreadingTokens(e, e.streamRestore))
	serve(e, transport.OperatorBackup, operators, e.backup)
	serve(e, transport.OperatorRestore, operators, spreadingTokens(e, e.restore))
}

// streamBackup sends a backup of one view. The reply has its last part, so a backup is never complete unless the call succeeds.
func (e *endpoints) streamBackup(ctx context.Context, r *msg.BackupRequest) (*msg.Part, error) {
	view, meta, err := e.query(ctx, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	end, err := e.beginTransfer()
	if err != nil {
		return nil, err
	}
	defer end()
	out := &partWriter{stream: e.guardTransfer(ctx, r.Stream), next: msg.Part{QueryMeta: meta}}
	err = e.Backups.Backup(out, view)
	return &out.next, err
}

func (e *endpoints) streamRestore(ctx context.Context, r *msg.StreamRestoreRequest) (*msg.RestoreReply, error) {
	guarded := e.guardTransfer(ctx, r.Stream)
	bounded := func(wanted msg.Part) (msg.Part, error) {
		part, err := guarded.Exchange(wanted)
		return part, cmp.Or(err, checkBackupSize(wanted.Offset+int64(len(part.Data))))
	}
	return e.restoreFrom(ctx, r.RequestID, &msg.PartReader{Stream: msg.Stream{Exchange: bounded}})
}

func (e *endpoints) restoreFrom(ctx context.Context, requestID string, backup io.Reader) (*msg.RestoreReply, error) {
	if err := checkRequestID(requestID); err != nil {
		return nil, err
	}
	end, err := e.beginTransfer()
	if err != nil {
		return nil, err
	}
	defer end()
	index, err := e.Backups.Restore(ctx, requestID, backup)
	return &msg.RestoreReply{Index: index}, err
}

// beginTransfer counts a save or a restore until end is called, or refuses it.
func (e *endpoints) beginTransfer() (end func(), _ error) {
	end = func() { e.transfers.Add(-1) }
	if err := limits.BackupTransfers.Check("the number of backups that are being saved or restored", int(e.transfers.Add(1))); err != nil {
		end()
		return nil, msg.Errorf(msg.CodeOverloaded, "%v; wait for one to end", err)
	}
	return end, nil
}

func checkBackupSize(bytes int64) error {
	if err := limits.BackupBytes.Check("the backup", int(bytes)); err != nil {
		return msg.Errorf(msg.CodeTooLarge, "%v; lower the servers' -archive-mib, and save another", err)
	}
	return nil
}

// guardTransfer is guardStream for a backup, whose transfer also has a time limit.
func (e *endpoints) guardTransfer(ctx context.Context, stream msg.Stream) msg.Stream {
	began := time.Now()
	stream = guardStream(ctx, e, stream, operators, new(msg.Empty))
	return msg.Stream{Exchange: func(part msg.Part) (msg.Part, error) {
		if time.Since(began) > limits.BackupTimeout {
			return msg.Part{}, msg.Errorf(msg.CodeTooLarge, "the transfer of the backup has taken more than %v, and nothing was changed; run the command nearer to the servers", limits.BackupTimeout)
		}
		return stream.Exchange(part)
	}}
}

// RestoreDigest is the digest of a request to restore a backup of size bytes. It never changes, for the reason that digestOf gives.
func RestoreDigest(backup io.Reader, size int64) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "7:restore%d:", size)
	_, err := io.Copy(sum, backup)
	return hex.EncodeToString(sum.Sum(nil)[:digestBytes]), err
}

// partWriter sends what is written to it in full parts. The rest stays in next.
type partWriter struct {
	stream msg.Stream
	next   msg.Part
}

func (w *partWriter) Write(data []byte) (int, error) {
	if err := checkBackupSize(w.next.Offset + int64(len(w.next.Data)+len(data))); err != nil {
		return 0, err
	}
	if len(w.next.Data) >= limits.StreamPartBytes {
		if _, err := w.stream.Exchange(w.next); err != nil {
			return 0, err
		}
		w.next.Offset += int64(len(w.next.Data))
		w.next.Data = w.next.Data[:0]
	}
	w.next.Data = append(w.next.Data, data...)
	return len(data), nil
}

// backup serves agents of the first release, which take a backup only in one message.
func (e *endpoints) backup(ctx context.Context, options *msg.QueryOptions) (*msg.BackupReply, error) {
	var whole []byte
	collect := func(part msg.Part) (msg.Part, error) {
		whole = append(whole, part.Data...)
		return msg.Part{}, tooLarge(limits.RPCMessageBytes.Check("a backup for an agent that is not upgraded", len(whole)))
	}
	last, err := e.streamBackup(ctx, &msg.BackupRequest{QueryOptions: *options, Stream: msg.Stream{Exchange: collect}})
	if err != nil {
		return nil, err
	}
	return &msg.BackupReply{Data: append(whole, last.Data...), QueryMeta: last.QueryMeta}, nil
}

// restore serves agents of the first release, which send a backup in one message.
func (e *endpoints) restore(ctx context.Context, r *msg.RestoreRequest) (*msg.RestoreReply, error) {
	return e.restoreFrom(ctx, r.RequestID, bytes.NewReader(r.Data))
}
