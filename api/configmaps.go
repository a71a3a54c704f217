package api

import (
	"context"
	"net/http"
)

// ConfigMap is a named set of strings that workflows can read.
type ConfigMap struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   Metadata          `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
}

// ConfigMaps lists a page of ConfigMaps.
func (c *Client) ConfigMaps(ctx context.Context, options ListOptions) ([]ConfigMap, Meta, error) {
	return get[[]ConfigMap](ctx, c, "/v1/configmaps", options.values())
}

// ConfigMap reads one ConfigMap.
func (c *Client) ConfigMap(ctx context.Context, name string, q Query) (*ConfigMap, Meta, error) {
	return get[*ConfigMap](ctx, c, configMapPath(name), q.values())
}

// DeleteConfigMap removes a ConfigMap and returns its name and namespace.
func (c *Client) DeleteConfigMap(ctx context.Context, name string, options WriteOptions) (*ConfigMap, error) {
	return write[*ConfigMap](ctx, c, request{method: http.MethodDelete, path: configMapPath(name)}, options)
}

func configMapPath(name string) string { return "/v1/configmap/" + segment(name) }
