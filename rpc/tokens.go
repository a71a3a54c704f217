package rpc

import (
	"context"
	"crypto/hmac"
	"slices"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	bootstrapName = "bootstrap"
	// The shortest secret is as long as 128 random bits in base32.
	minSecretBytes, maxSecretBytes = 26, 256
)

func (e *endpoints) serveTokens() {
	serve(e, transport.TokenBootstrap, anybody, spreadingTokens(e, e.bootstrap))
	serve(e, transport.TokenAccess, rightHolders, e.access)
	serve(e, transport.TokenCreate, operators, e.createToken)
	serve(e, transport.TokenRevoke, operators, e.revokeToken)
	serve(e, transport.TokenList, operators, e.listTokens)
}

// rightHolders allows the callers that have the request's right over the whole cluster, or any reader if it names none.
func rightHolders(c caller, r *msg.AccessRequest) error {
	if r.Right != "" {
		return c.needs(r.Right, structs.AllNamespaces)
	}
	return anyReader(c, r)
}

// bootstrap makes the first token. If the servers have a gossip key, the caller must prove it or be on a server, so that a stranger on the
// network cannot get there first. The agent that was asked has already refused the other users of its machine.
func (e *endpoints) bootstrap(ctx context.Context, r *msg.BootstrapRequest) (*msg.TokenReply, error) {
	c := callerOf(ctx)
	onServer := c.FromServer() || c.Node == "" && c.User.Local
	switch {
	case r.Proof != "" && e.GossipKey == nil:
		return nil, msg.Errorf(msg.CodeForbidden, "the servers have no gossip key to compare with; start them with -tls-dir")
	case r.Proof != "" && !hmac.Equal([]byte(r.Proof), []byte(structs.BootstrapProof(e.GossipKey, r.Secret))):
		return nil, msg.Errorf(msg.CodeForbidden, "that is not the servers' gossip key")
	case r.Proof == "" && e.GossipKey != nil && !onServer:
		return nil, msg.Errorf(msg.CodeForbidden, "run `weir acl bootstrap` on a server, against that server, or give it -gossip-key FILE")
	}
	event := msg.TokenEvent{Token: structs.Token{Name: bootstrapName, Rights: everyRight}, Bootstrap: true, Reset: r.Proof != ""}
	return e.writeToken(ctx, r.RequestID, r.Secret, event)
}

func (e *endpoints) createToken(ctx context.Context, r *msg.TokenRequest) (*msg.TokenReply, error) {
	if err := spec.ValidName(r.Name); err != nil {
		return nil, msg.Errorf(msg.CodeInvalid, "a token needs a name: %v", err)
	}
	if r.TTL < 0 {
		return nil, msg.Errorf(msg.CodeInvalid, "a token's time to live cannot be negative")
	}
	if err := checkRights(r.Rights); err != nil {
		return nil, err
	}
	return e.writeToken(ctx, r.RequestID, r.Secret, msg.TokenEvent{Token: structs.Token{Name: r.Name, Rights: r.Rights}, TTL: r.TTL})
}

func checkRights(rights structs.Rights) error {
	if len(rights) == 0 {
		return msg.Errorf(msg.CodeInvalid, "a token needs read, submit or admin rights in some namespace, or metrics on *")
	}
	if err := limits.TokenRights.Check("the number of namespaces", len(rights)); err != nil {
		return tooLarge(err)
	}
	for namespace, right := range rights {
		if !slices.Contains(structs.AllRights, right) {
			return msg.Errorf(msg.CodeInvalid, "%.80q is not a right: use metrics, read, submit or admin", right)
		}
		if right == structs.RightMetrics && namespace != structs.AllNamespaces {
			return msg.Errorf(msg.CodeInvalid, "metrics cover the whole cluster, so that right is given on *, not in %.80q", namespace)
		}
		if err := checkListNamespace(namespace); err != nil {
			return err
		}
	}
	return nil
}

// writeToken checks a token's secret, and commits the token with only the secret's hash.
func (e *endpoints) writeToken(ctx context.Context, requestID, secret string, event msg.TokenEvent) (*msg.TokenReply, error) {
	isForbidden := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(secret) < minSecretBytes || len(secret) > maxSecretBytes || strings.ContainsFunc(secret, isForbidden) {
		return nil, msg.Errorf(msg.CodeInvalid, "a token's secret is %d to %d random ASCII characters, without spaces", minSecretBytes, maxSecretBytes)
	}
	event.Token.Hash = structs.HashSecret(secret)
	receipt, err := e.write(ctx, requestID, event)
	return &msg.TokenReply{Token: receipt.Token}, err
}

func (e *endpoints) revokeToken(ctx context.Context, r *msg.ObjectRequest) (*msg.TokenReply, error) {
	receipt, err := e.writeNamed(ctx, r, msg.RevokeEvent{Name: r.Name})
	return &msg.TokenReply{Token: receipt.Token}, err
}

func (e *endpoints) listTokens(ctx context.Context, r *msg.ListRequest) (*msg.Page[*structs.Token], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeTokens)
	if err != nil {
		return nil, err
	}
	// Tokens are stored by hash, but paged by name so that no cursor reveals a hash.
	name := func(t *structs.Token) string { return t.Name }
	tokens := slices.SortedFunc(state.All[*structs.Token](view.Reader), func(a, b *structs.Token) int { return strings.Compare(a.Name, b.Name) })
	return fillPage(ctx, p, meta, slices.Values(tokens), name, func(t *structs.Token) (*structs.Token, bool) { return t, t.Name > p.after })
}

// access answers with the caller's own token. The method's rule has done the checking.
func (e *endpoints) access(ctx context.Context, r *msg.AccessRequest) (*msg.TokenReply, error) {
	var err error
	if !r.Stale {
		_, err = e.Leader.Confirm(ctx)
	}
	return &msg.TokenReply{Token: callerOf(ctx).token}, err
}
