package http

import (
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
