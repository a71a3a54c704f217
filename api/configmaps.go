package api

import (
	"context"
	"net/http"
	"net/url"
)

// The values of ObjectChange.Change.
const (
	ChangeCreated   = "created"
	ChangeUpdated   = "updated"
	ChangeUnchanged = "unchanged"
	ChangeDiffers   = "differs"
)

// ApplyOptions are the options of Apply.
type ApplyOptions struct {
	WriteOptions
	// File is what faults call the file.
	File string
	// CreateOnly leaves alone the objects that exist.
	CreateOnly bool
}

// Apply creates or updates the objects of a YAML or JSON file, all or none. The file may hold no Workflow.
func (c *Client) Apply(ctx context.Context, file []byte, options ApplyOptions) (*ApplyResult, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	if options.CreateOnly {
		query.Set("createOnly", "true")
	}
	return write[*ApplyResult](ctx, c, request{method: http.MethodPost, path: "/v1/apply", query: query, body: file}, options.WriteOptions)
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
