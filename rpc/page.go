package rpc

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// queryList is query for a page of a list, whose options it checks first.
func (e *endpoints) queryList(ctx context.Context, r *msg.ListRequest, scope structs.Scope) (*state.View, msg.QueryMeta, paging, error) {
	p, err := parsePaging(r.PageOptions)
	if err := cmp.Or(err, checkListNamespace(r.Namespace)); err != nil {
		return nil, msg.QueryMeta{}, p, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(scope))
	return view, meta, p, err
}

// A cursor encodes the position of a page's last item, which is a row's key or a number. A
// checksum follows the position, since almost any text would pass for one.
var cursorEncoding = base64.RawURLEncoding

const badCursor = "%.80q is not a cursor of this list"

func cursorAt(position string) string {
	data := []byte(position)
	return cursorEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// positionOf undoes cursorAt. The empty cursor is valid, and stands for the start of the list.
func positionOf(cursor string) (position string, ok bool) {
	data, err := cursorEncoding.DecodeString(cursor)
	if err != nil || len(data) <= crc32.Size {
		return "", cursor == ""
	}
	position = string(data[:len(data)-crc32.Size])
	return position, cursorAt(position) == cursor
}

// paging is a request's checked PageOptions. after is the position that its cursor encodes.
type paging struct {
	after string
	limit int
	// whole lifts both bounds, for callers that cannot page.
	whole bool
}

func parsePaging(options msg.PageOptions) (paging, error) {
	after, ok := positionOf(options.After)
	if !ok {
		return paging{}, msg.Errorf(msg.CodeInvalid, badCursor, options.After)
	}
	if options.Limit < 0 {
		return paging{}, msg.Errorf(msg.CodeInvalid, "the limit of a page cannot be negative")
	}
	return paging{after: after, limit: cmp.Or(options.Limit, limits.DefaultPageItems)}, invalid(limits.PageItems.Check("the page", options.Limit))
}

// parseNumberedPaging is parsePaging for a list in the order of numbers. It also returns the last number of the previous page, or zero.
func parseNumberedPaging(options msg.PageOptions) (paging, uint64, error) {
	p, err := parsePaging(options)
	if err != nil || p.after == "" {
		return p, 0, err
	}
	after, length := binary.Uvarint([]byte(p.after))
	if length != len(p.after) {
		return p, 0, msg.Errorf(msg.CodeInvalid, badCursor, options.After)
	}
	return p, after, nil
}

// numberPosition is the position of an item in such a list.
func numberPosition[N ~uint64](n N) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// fillPage makes a page of the first rows that pick accepts, and waits for memory as it grows. It sets Next only if pick accepts a further row.
func fillPage[Row, Item any](ctx context.Context, p paging, meta msg.QueryMeta, rows iter.Seq[Row], position func(Row) string, pick func(Row) (Item, bool)) (*msg.Page[Item], error) {
	page, account, bytes := &msg.Page[Item]{QueryMeta: meta}, memory.Of(ctx), 0
	var last Row
	for row := range rows {
		item, ok := pick(row)
		if !ok {
			continue
		}
		bytes += memory.SizeOf(item)
		if p.isFull(len(page.Items), bytes) {
			page.Next = cursorAt(position(last))
			break
		}
		if err := account.Need(ctx, memory.Copies*bytes); err != nil {
			return nil, err
		}
		page.Items = append(page.Items, item)
		last = row
	}
	return page, ctx.Err()
}

// isFull reports whether a page of some items has no room for the next, with which it would have a size of bytes.
func (p paging) isFull(items, bytes int) bool {
	return !p.whole && (items == p.limit || items > 0 && bytes > limits.PageBytes.Max)
}

// listByKey answers with a page of a small table. It walks over the rows up to the cursor, and lists the later ones that pick accepts.
func listByKey[Row structs.Row, Item any](ctx context.Context, e *endpoints, r *msg.ListRequest, scope structs.Scope,
	rows func(*state.View) iter.Seq[Row], pick func(*state.View, Row) (Item, bool),
) (*msg.Page[Item], error) {
	view, meta, p, err := e.queryList(ctx, r, scope)
	if err != nil {
		return nil, err
	}
	return fillPage(ctx, p, meta, rows(view), Row.Key, func(row Row) (none Item, _ bool) {
		if row.Key() <= p.after {
			return none, false
		}
		return pick(view, row)
	})
}

func allRows[Row structs.Row](view *state.View) iter.Seq[Row] { return state.All[Row](view.Reader) }
