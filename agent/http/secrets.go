package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func getSecret(c *call) error {
	reply, err := ask(c, transport.SecretGet, c.nameRequest())
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.Secret == nil {
		return c.notFound(spec.KindSecret)
	}
	return c.Reply(apiSecret(reply.Secret))
}

func deleteSecret(c *call) error {
	return relay(c, transport.SecretDelete, c.objectRequest(), func(r *msg.SecretReply) api.Secret { return apiSecret(r.Secret) })
}

func apiSecret(s *structs.SecretOutline) api.Secret {
	return api.Secret{
		Metadata: api.Metadata{Name: s.Name, Namespace: s.Namespace, Labels: s.Labels, Annotations: s.Annotations},
		Type:     s.Type, Keys: append([]string{}, s.Keys...),
	}
}
