package proto

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/structs/msg"
)

// ImageNews answers a Hello that has an ImageOrder. Any number that have a Part come first, and the caller answers each with
// a part, as in a msg.Stream. The last has a Reply or an Err.
type ImageNews struct {
	Part  *msg.Part
	Reply *msg.ImagesReply
	Err   *msg.Error
}

// OrderImages has the supervisor carry an order out, over a connection of its own. It must have the ability ImageCache.
func (c *Conn) OrderImages(ctx context.Context, order *msg.ImageOrder) (*msg.ImagesReply, error) {
	broken := func(err error) error {
		return cmp.Or[error](ctx.Err(), msg.Errorf(msg.CodeUnavailable, "the node's supervisor did not answer: %v", err))
	}
	w, err := socket.Dial(c.path)
	if err != nil {
		return nil, broken(err)
	}
	defer w.Close()
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	if err := w.Send(&Hello{Version: Version, ImageOrder: order}); err != nil {
		return nil, broken(err)
	}
	for {
		var news ImageNews
		err := w.Receive(&news)
		switch {
		case err != nil:
			return nil, broken(err)
		case news.Err != nil:
			return nil, news.Err
		case news.Part == nil:
			return news.Reply, nil
		}
		answer, err := order.Exchange(*news.Part)
		if err != nil {
			return nil, err
		}
		_ = w.Send(&answer) // The supervisor may have failed meanwhile, and the next news says why.
	}
}
