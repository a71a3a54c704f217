package http

import (
	"cmp"
	"crypto/rand"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

func bootstrap(c *call) error {
	o := optionsOf[struct {
		Secret string `json:"secret"`
		Proof  string `json:"proof"`
	}](c)
	request := &structs.BootstrapRequest{RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Proof: o.Proof}
	return relay(c, transport.TokenBootstrap, request, withSecret(request.Secret))
}

func createToken(c *call) error {
	o := optionsOf[struct {
		Name   string         `json:"name"`
		Rights structs.Rights `json:"rights"`
		TTL    string         `json:"ttl"`
		Secret string         `json:"secret"`
	}](c)
	request := &structs.TokenRequest{
		RequestID: c.requestID(), Secret: cmp.Or(o.Secret, rand.Text()), Name: o.Name, Rights: o.Rights, TTL: c.duration("ttl", cmp.Or(o.TTL, "0")),
	}
	return relay(c, transport.TokenCreate, request, withSecret(request.Secret))
}

func revokeToken(c *call) error {
	return relay(c, transport.TokenRevoke, c.objectRequest(), withSecret(""))
}

func ownToken(c *call) error {
	reply, err := ask(c, transport.TokenAccess, &structs.AccessRequest{QueryOptions: c.queryOptions()})
	if err != nil {
		return err
	}
	if reply.Token == nil {
		return structs.Errorf(structs.CodeNotFound, "the cluster does not use tokens, so everybody has every right")
	}
	return c.Reply(apiToken(reply.Token))
}

func withSecret(secret string) func(*structs.TokenReply) api.Token {
	return func(reply *structs.TokenReply) api.Token {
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
