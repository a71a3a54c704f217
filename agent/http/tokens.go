package http

import (
	"cmp"
	"crypto/rand"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var tokenRoutes = []Route{
	route("POST /v1/acl/bootstrap", "bootstrap", NeedsNothing, withOptions(bootstrap),
		"Make the first token, which has every right. From then on each request needs a token."),
	route("GET /v1/acl/self", "getOwnToken", NeedsAnyRead, replies(ownToken),
		"Describe the request's own token. 404 if the cluster uses none.", staleParam).stateless(),
	route("GET /v1/acl/tokens", "listTokens", NeedsOperator, listOf(transport.TokenList, apiToken), "List tokens, without their secrets"),
	route("POST /v1/acl/tokens", "createToken", NeedsOperator, withOptions(createToken), "Make a token"),
	route("DELETE /v1/acl/token/{name}", "revokeToken", NeedsOperator, writeNamed(transport.TokenRevoke, withSecret("")), "Revoke a token"),
}

type bootstrapOptions struct {
	// Secret is 26 to 256 random ASCII characters without spaces. The agent generates one if it is left out.
	Secret string `json:"secret,omitempty"`
	// Proof allows the call from any machine, and lets it replace a first token that was lost. It is the HMAC-SHA256 in hex,
	// under the gossip key, of "acl bootstrap " and the secret's SHA-256 in hex.
	Proof string `json:"proof,omitempty"`
}

func bootstrap(c *call, o bootstrapOptions) (api.Token, error) {
	refusal := c.config.refuseOtherUser(c.Request, "only an agent's own user and root may make the first token, but %v. "+
		"Run `weir acl bootstrap` as one of those on a server, or with TLS give it --gossip-key FILE")
	if refusal != nil && o.Proof == "" {
		return api.Token{}, refusal
	}
	request := &msg.BootstrapRequest{RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Proof: o.Proof}
	return askAs(c, transport.TokenBootstrap, request, withSecret(request.Secret))
}

type tokenOptions struct {
	Name string `json:"name"`
	// Rights are read, submit or admin, by namespace. A right on * holds in every namespace, and over the cluster as a whole.
	// The right metrics, on *, reads the metrics and nothing else.
	Rights structs.Rights `json:"rights"`
	// TTL, such as 720h, is how long the token is valid. Without it the token never expires.
	TTL string `json:"ttl,omitempty"`
	// Secret is generated if it is left out. Give it to repeat the request under its idempotency key.
	Secret string `json:"secret,omitempty"`
}

func createToken(c *call, o tokenOptions) (api.Token, error) {
	request := &msg.TokenRequest{
		RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Name: o.Name, Rights: o.Rights, TTL: c.duration("ttl", cmp.Or(o.TTL, "0")),
	}
	return askAs(c, transport.TokenCreate, request, withSecret(request.Secret))
}

func ownToken(c *call) (api.Token, error) {
	reply, err := ask(c, transport.TokenAccess, &msg.AccessRequest{QueryOptions: c.queryOptions()})
	switch {
	case err != nil:
		return api.Token{}, err
	case reply.Token != nil:
		return apiToken(reply.Token), nil
	case c.config.Owner.hasToken(c.Request):
		return api.Token{Name: "private", Rights: map[string]api.Right{api.AllNamespaces: api.RightAdmin}}, nil
	}
	return api.Token{}, msg.Errorf(msg.CodeNotFound, "the cluster does not use tokens, so whoever is served has every right")
}

// withSecret converts a reply, and adds the secret, which the servers do not keep.
func withSecret(secret string) func(*msg.TokenReply) api.Token {
	return func(reply *msg.TokenReply) api.Token {
		token := apiToken(reply.Token)
		token.Secret = secret
		return token
	}
}

func apiToken(t *structs.Token) api.Token {
	token := api.Token{Name: t.Name, Rights: map[string]api.Right{}, CreatedAt: t.CreatedAt.Std(), ExpiresAt: t.ExpiresAt.Std()}
	for namespace, right := range t.Rights {
		token.Rights[namespace] = api.Right(right)
	}
	return token
}
