package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func apply(c *call) error {
	reply, err := ask(c, transport.ObjectApply, &msg.ApplyRequest{FileRequest: *c.fileRequest(), CreateOnly: c.Flag("createOnly", false)})
	if err != nil {
		return err
	}
	objects := shapeAll(reply.Objects, func(o structs.ObjectChange) api.ObjectChange {
		return api.ObjectChange{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Change: string(o.Change)}
	})
	return c.Reply(api.ApplyResult{Objects: objects, Warnings: apiFaults(reply.Warnings)})
}

func lint(c *call) error {
	request := &msg.LintRequest{FileRequest: *c.fileRequest(), Submit: c.Flag("submit", false)}
	request.Apply = c.Flag("apply", false)
	return relay(c, transport.FileLint, request,
		func(r *msg.LintReply) api.LintResult { return api.LintResult{Warnings: apiFaults(r.Warnings)} })
}

func getConfigMap(c *call) error {
	reply, err := ask(c, transport.ConfigMapGet, c.nameRequest())
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	if reply.ConfigMap == nil {
		return c.notFound(spec.KindConfigMap)
	}
	return c.Reply(apiConfigMap(reply.ConfigMap))
}

func deleteConfigMap(c *call) error {
	reply, err := ask(c, transport.ConfigMapDelete, c.objectRequest())
	if err != nil {
		return err
	}
	return c.Reply(apiConfigMap(reply.ConfigMap))
}

func apiConfigMap(m *structs.ConfigMap) api.ConfigMap {
	binary := make(map[string][]byte, len(m.BinaryData))
	for key, value := range m.BinaryData {
		binary[key] = []byte(value)
	}
	return api.ConfigMap{
		APIVersion: spec.CoreVersion,
		Kind:       spec.KindConfigMap,
		Metadata:   api.Metadata{Name: m.Name, Namespace: m.Namespace, Labels: m.Labels, Annotations: m.Annotations},
		Data:       m.Data,
		BinaryData: binary,
	}
}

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

func listObjects(kind string) func(*call) error {
	return func(c *call) error {
		page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: *c.listRequest(), Kind: kind})
		if err != nil {
			return err
		}
		return replyPage(c, page, func(d msg.ObjectDetail) api.Object { return view.Object(&d) })
	}
}

func getObject(kind string) func(*call) error {
	return func(c *call) error {
		request := msg.ListRequest{Namespace: c.namespace(), QueryOptions: c.queryOptions()}
		page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: request, Kind: kind, Name: c.name()})
		if err != nil {
			return err
		}
		c.setMeta(page.QueryMeta)
		switch {
		case len(page.Items) > 0:
			return c.Reply(view.Object(&page.Items[0]))
		case kind == spec.KindClusterWorkflowTemplate:
			return msg.ObjectRef{Kind: kind, Name: c.name()}.NotFound()
		}
		return c.notFound(kind)
	}
}

func deleteObject(kind string) func(*call) error {
	return func(c *call) error {
		return relay(c, transport.ObjectDelete, &msg.KindRequest{ObjectRequest: *c.objectRequest(), Kind: kind}, view.Object)
	}
}

func suspendCron(suspend bool) func(*call) error {
	return func(c *call) error {
		optionsOf[struct{}](c)
		return relay(c, transport.CronSuspend, &msg.SuspendCronRequest{ObjectRequest: *c.objectRequest(), Suspend: suspend}, view.Object)
	}
}
