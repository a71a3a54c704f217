package rpc

import (
	"context"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// write has the leader's loop commit one event. With a request ID, the event takes effect once however often it is sent.
func (e *endpoints) write(ctx context.Context, requestID string, event msg.Event) (structs.Receipt, error) {
	if err := checkRequestID(requestID); err != nil {
		return structs.Receipt{}, err
	}
	write := msg.Write{RequestID: requestID, Event: event}
	if requestID != "" {
		write.Digest = callerOf(ctx).digest()
	}
	outcomes, err := e.Leader.Write(ctx, write)
	if err != nil {
		return structs.Receipt{}, err
	}
	return outcomes[0].Receipt, firstRefusal(outcomes)
}

// writeNamed is write for a request that names an object in a namespace.
func (e *endpoints) writeNamed(ctx context.Context, r *msg.ObjectRequest, event msg.Event) (structs.Receipt, error) {
	if err := checkNamespace(r.Namespace); err != nil {
		return structs.Receipt{}, err
	}
	return e.write(ctx, r.RequestID, event)
}

func firstRefusal(outcomes []msg.Outcome) error {
	if at := slices.IndexFunc(outcomes, func(o msg.Outcome) bool { return o.Err != nil }); at >= 0 {
		return outcomes[at].Err
	}
	return nil
}

// invalid gives an error the code "invalid", and tooLarge the code "too_large". Both leave nil as it is.
func invalid(err error) error { return withCode(msg.CodeInvalid, err) }

func tooLarge(err error) error { return withCode(msg.CodeTooLarge, err) }

func withCode(code msg.Code, err error) error {
	if err == nil {
		return nil
	}
	return msg.Errorf(code, "%v", err)
}

func checkRequestID(id string) error {
	return invalid(limits.RequestIDBytes.Check("the request ID", len(id)))
}

func checkNamespace(namespace string) error { return invalid(spec.ValidNamespace(namespace)) }

// checkListNamespace checks the namespace of a list, which may stand for all of them.
func checkListNamespace(namespace string) error {
	if namespace == structs.AllNamespaces {
		return nil
	}
	return checkNamespace(namespace)
}
