package rpc

import (
	"context"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) backup(ctx context.Context, options *msg.QueryOptions) (*msg.BackupReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	data, err := e.Backups.Backup(view)
	if err != nil {
		return nil, err
	}
	// Better to hear now than on the day that it is needed.
	if err := limits.BackupBytes.Check("the backup", len(data)); err != nil {
		return nil, tooLarge(err)
	}
	return &msg.BackupReply{Data: data, QueryMeta: meta}, nil
}

func (e *endpoints) restore(ctx context.Context, r *msg.RestoreRequest) (*msg.RestoreReply, error) {
	if err := limits.RequestIDBytes.Check("the request ID", len(r.RequestID)); err != nil {
		return nil, invalid(err)
	}
	index, err := e.Backups.Restore(ctx, structs.Request{ID: r.RequestID, Digest: digest([][]byte{[]byte("restore"), r.Data})}, r.Data)
	return &msg.RestoreReply{Index: index}, err
}
