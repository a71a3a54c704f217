package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// imageCall is one order about the node's images, on a connection of its own.
type imageCall struct {
	*msg.ImageOrder
	store   *image.Store
	wire    *socket.Wire
	answers chan msg.Part
}

// serveImages carries an order out, or gives up when the caller hangs up.
func (s *supervisor) serveImages(w *socket.Wire, order *msg.ImageOrder) {
	defer w.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c := &imageCall{ImageOrder: order, store: s.drivers.Images, wire: w, answers: make(chan msg.Part, 1)}
	go func() {
		defer cancel()
		for {
			var answer msg.Part
			if err := w.Receive(&answer); err != nil {
				return
			}
			chans.Offer(c.answers, answer)
		}
	}()
	reply, err := c.run(ctx)
	news := proto.ImageNews{Reply: reply}
	if refusal, ok := errors.AsType[*msg.Error](err); ok {
		news.Err = refusal
	} else if err != nil {
		news.Err = msg.Errorf(msg.CodeInternal, "%v", err)
	}
	_ = w.Send(&news) // The caller may have given up.
}

func (c *imageCall) run(ctx context.Context) (_ *msg.ImagesReply, err error) {
	defer panics.Recover(&err)
	var entries []image.Entry
	switch c.Verb {
	case msg.ListImages:
		entries, err = c.store.List()
	case msg.PullImage:
		entries, err = c.pull(ctx)
	case msg.LoadImages:
		entries, err = c.load(ctx)
	case msg.PruneImages:
		entries, err = c.prune(ctx)
	default:
		err = msg.Errorf(msg.CodeConflict, "the node is too old to %.20s images", c.Verb)
	}
	if err != nil {
		return nil, err
	}
	reply := &msg.ImagesReply{Images: lists.Map(entries, func(e image.Entry) msg.Image {
		return msg.Image{
			Name: e.Name, ID: e.ID, Digest: e.Digest, Bytes: e.Size, UsedAt: structs.TimeOf(e.LastUsed), Loaded: e.Loaded, Private: e.Private, InUse: e.InUse,
		}
	})}
	reply.Bytes, reply.Budget, err = c.store.Usage()
	return reply, err
}

func (c *imageCall) exchange(ctx context.Context, part msg.Part) (msg.Part, error) {
	if err := c.wire.Send(&proto.ImageNews{Part: &part}); err != nil {
		return msg.Part{}, err
	}
	select {
	case answer := <-c.answers:
		return answer, nil
	case <-ctx.Done():
		return msg.Part{}, ctx.Err()
	}
}

func (c *imageCall) pull(ctx context.Context) ([]image.Entry, error) {
	// Tasks may share the pull, so it never waits for the caller, who misses some progress instead.
	progress := make(chan string, 1)
	telling, stop := context.WithCancel(ctx)
	var teller sync.WaitGroup
	defer teller.Wait()
	defer stop()
	teller.Go(func() {
		for {
			select {
			case text := <-progress:
				_, _ = c.exchange(telling, msg.Part{Data: []byte(text)}) // If the caller has gone, ctx ends.
			case <-telling.Done():
				return
			}
		}
	})
	pulled, err := c.store.Get(ctx, c.Name, c.Pull, func(text string) {
		chans.Take(progress)
		chans.Offer(progress, text)
	})
	if err != nil {
		return nil, msg.Errorf(msg.CodeInvalid, "%v", err)
	}
	pulled.Release()
	entries, err := c.store.List()
	return slices.DeleteFunc(entries, func(e image.Entry) bool { return !e.Is(c.Name) }), err
}

func (c *imageCall) load(ctx context.Context) ([]image.Entry, error) {
	archive := &msg.PartReader{Stream: msg.Stream{Exchange: func(part msg.Part) (msg.Part, error) { return c.exchange(ctx, part) }}}
	entries, err := c.store.Load(ctx, archive, c.Name)
	if err != nil {
		return nil, msg.Errorf(msg.CodeInvalid, "%v", err)
	}
	return entries, nil
}

func (c *imageCall) prune(ctx context.Context) ([]image.Entry, error) {
	remove := func(mayGo func(image.Entry) bool) ([]image.Entry, error) {
		removed, _, err := c.store.Prune(ctx, mayGo)
		return removed, err
	}
	if len(c.Names) == 0 {
		return remove(func(e image.Entry) bool { return c.All || !e.Loaded })
	}
	for _, name := range c.Names {
		if err := image.CheckNameOrID(name); err != nil {
			return nil, msg.Errorf(msg.CodeInvalid, "%v", err)
		}
	}
	entries, err := c.store.List()
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, e := range entries {
		if !slices.ContainsFunc(c.Names, e.Is) {
			continue
		}
		if e.InUse {
			return nil, msg.Errorf(msg.CodeConflict, "a task runs in the image %s, so nothing was removed", e.Name)
		}
		named[e.ID] = true
	}
	if len(named) == 0 {
		return nil, nil
	}
	return remove(func(e image.Entry) bool { return named[e.ID] })
}
