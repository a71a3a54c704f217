package rpc

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A drain waits surveyTimeout for the nodes to say how much room they have, and asks surveyCalls of them at a time.
const (
	surveyTimeout = 2 * time.Second
	surveyCalls   = 64
)

func (e *endpoints) serveMoves() {
	serve(e, transport.NodeMove, theNode, e.relayMove)
	serve(e, transport.NodeMoved, theNode, e.moved)
	serveHere(e, transport.ServerMove, servers, e.moveHere)
}

// moveOrder returns a node's order to fetch another's files, if it was given after an index.
func moveOrder(view *state.View, receiver structs.NodeID, after structs.Index) *msg.MoveOrder {
	from := view.MovingTo(receiver)
	if from == nil || from.Move.Ordered <= after {
		return nil
	}
	order := &msg.MoveOrder{ID: from.Move.ID, From: from.ID}
	for claim := range view.ClaimsOn(receiver) {
		order.Claims = append(order.Claims, claim.Folder)
	}
	return order
}

// relayMove gives the calling node a chunk of a drained node's files. It must be the receiver of that move.
func (e *endpoints) relayMove(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
	// A deposed leader may not know that the move has begun, or that it has ended.
	if _, err := e.Leader.Confirm(ctx); err != nil {
		return nil, err
	}
	from := e.Store.View().MovingTo(r.Node)
	if from == nil || from.Move.ID != r.ID {
		return nil, msg.Errorf(msg.CodeForbidden, "the node is not the receiver of move %d", r.ID)
	}
	request := &msg.MoveRequest{Node: from.ID, ID: r.ID, UpTo: from.Move.UpTo, Stream: r.Stream, Skip: r.Skip, Offset: r.Offset}
	return askNode(ctx, e, from.ID, transport.ClientMove, transport.ServerMove, request)
}

// moveHere passes on another server's request to a node that is connected to this one.
func (e *endpoints) moveHere(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
	return askHere(ctx, e, r.Node, transport.ClientMove, r)
}

func (e *endpoints) moved(ctx context.Context, r *msg.MovedEvent) (*msg.Empty, error) {
	_, err := e.write(ctx, "", *r)
	return &msg.Empty{}, err
}

// shortfalls asks the possible receivers of a node's files for their disk use, and returns by how much each lacks room, if it does.
// A receiver that does not answer counts as full. If the node itself does not, nothing is known to lack room.
func (e *endpoints) shortfalls(ctx context.Context, name string) map[structs.NodeID]int64 {
	view := e.Store.View()
	from, refusal := view.FindNode(name, (*structs.Node).Connected)
	if refusal != nil || !from.Connected() || !from.Abilities.Has(structs.MoveFiles) {
		return nil // The scheduler says what is wrong.
	}
	nodes := []structs.NodeID{from.ID}
	for node := range state.All[*structs.Node](view.Reader) {
		if node.ID != from.ID && node.InService() && node.Abilities.Has(structs.MoveFiles) {
			nodes = append(nodes, node.ID)
		}
	}
	if len(nodes) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(surveyCalls)
	usages := make([]msg.DiskUsage, len(nodes))
	for i, id := range nodes {
		calls.Go(func() error {
			usage, err := askNode(ctx, e, id, transport.ClientDisk, transport.ServerDisk, &msg.DiskRequest{Node: string(id)})
			if err == nil {
				usages[i] = *usage
			}
			return nil
		})
	}
	_ = calls.Wait() // No call returns an error.
	lacking := map[structs.NodeID]int64{}
	for i := 1; i < len(nodes); i++ {
		if bytes := usages[i].Shortfall(usages[0].Used()); bytes > 0 {
			lacking[nodes[i]] = bytes
		}
	}
	return lacking
}

// drainWarnings says what stays on a drained node, if its files are not expected to move.
func drainWarnings(view *state.View, node *structs.Node) (warnings []string) {
	stays := fmt.Sprintf("only %s has the logs and artifacts of its tasks, and nothing can read them while its agent is away", node.Name)
	switch move := node.Move; {
	case move == nil:
		warnings = append(warnings, stays)
	case move.Stage == structs.MoveImpossible || move.Stage == structs.MoveFailed:
		warnings = append(warnings, stays+"; they cannot move, since "+move.Problem)
	default:
		return nil
	}
	var claims []string
	for claim := range view.ClaimsOn(node.ID) {
		claims = append(claims, claim.Name)
	}
	if len(claims) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s is on %s, so the tasks that mount it wait for the end of the drain", firstOf(claims, "volume claim"), node.Name))
	}
	return warnings
}

// firstOf names the first of some things, and counts the rest.
func firstOf(names []string, noun string) string {
	if len(names) == 1 {
		return "the " + noun + " " + names[0]
	}
	return fmt.Sprintf("the %s %s (and %d more)", noun, names[0], len(names)-1)
}
