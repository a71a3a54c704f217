package http

import (
	"cmp"
	"crypto/rand"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

type bootstrapOptions struct {
	// Secret, of 26 to 256 random ASCII characters without spaces, is made up unless given.
	Secret string `json:"secret,omitempty"`
	// Proof allows the call from any machine, and lets it replace a first token that was lost. It is the HMAC-SHA256 in hex,
	// under the gossip key, of "acl bootstrap " and the secret's SHA-256 in hex.
	Proof string `json:"proof,omitempty"`
}

func bootstrap(c *call) error {
	o := optionsOf[bootstrapOptions](c)
	refusal := c.config.refusalOfStranger(c.Request, "only an agent's own user and root may make the first token, but %v. "+
		"Run `weir acl bootstrap` as one of those on a server, or with TLS give it --gossip-key FILE")
	if refusal != nil && o.Proof == "" {
		return refusal
	}
	request := &msg.BootstrapRequest{RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Proof: o.Proof}
	return relay(c, transport.TokenBootstrap, request, withSecret(request.Secret))
}

type tokenOptions struct {
	Name string `json:"name"`
	// Rights are read, submit or admin, by namespace. Those in * hold in each, and over the cluster as a whole.
	// The right metrics, on *, reads the metrics and nothing else.
	Rights structs.Rights `json:"rights"`
	// TTL, such as 720h, is how long the token is valid. Without it the token never expires.
	TTL string `json:"ttl,omitempty"`
	// Secret is made up unless given. Give it to repeat the request under its idempotency key.
	Secret string `json:"secret,omitempty"`
}

func createToken(c *call) error {
	o := optionsOf[tokenOptions](c)
	request := &msg.TokenRequest{
		RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Name: o.Name, Rights: o.Rights, TTL: c.duration("ttl", cmp.Or(o.TTL, "0")),
	}
	return relay(c, transport.TokenCreate, request, withSecret(request.Secret))
}

func revokeToken(c *call) error {
	return relay(c, transport.TokenRevoke, c.objectRequest(), withSecret(""))
}

func ownToken(c *call) error {
	reply, err := ask(c, transport.TokenAccess, &msg.AccessRequest{QueryOptions: c.queryOptions()})
	if err != nil {
		return err
	}
	if reply.Token == nil && c.config.Owner.hasToken(c.Request) {
		return c.Reply(api.Token{Name: "private", Rights: map[string]api.Right{api.AllNamespaces: api.RightAdmin}})
	}
	if reply.Token == nil {
		return msg.Errorf(msg.CodeNotFound, "the cluster does not use tokens, so whoever is served has every right")
	}
	return c.Reply(apiToken(reply.Token))
}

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
