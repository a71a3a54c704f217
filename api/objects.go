package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Kind is a kind of object that Apply stores and that has a spec. Its value is the word for it in routes.
type Kind string

// The kinds.
const (
	KindTemplate        Kind = "template"
	KindClusterTemplate Kind = "cluster-template"
	KindCron            Kind = "cron"
	KindClaim           Kind = "claim"
)

// Object is a WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow or PersistentVolumeClaim.
type Object struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   Metadata        `json:"metadata"`
	Spec       json.RawMessage `json:"spec,omitempty"`
	// Status is present only for a CronWorkflow.
	Status *CronStatus `json:"status,omitempty"`
}

// CronStatus is the state of a CronWorkflow's schedule.
type CronStatus struct {
	// Phase is "Active", or "Stopped" once its stopStrategy has held.
	Phase             string           `json:"phase"`
	Active            []ActiveWorkflow `json:"active"`
	LastScheduledTime time.Time        `json:"lastScheduledTime,omitzero"`
	NextScheduledTime time.Time        `json:"nextScheduledTime,omitzero"`
	Succeeded         int              `json:"succeeded"`
	Failed            int              `json:"failed"`
	// Message says why no workflow was started at the last scheduled time.
	Message string `json:"message,omitempty"`
}

// ActiveWorkflow is an unfinished workflow of a CronWorkflow.
type ActiveWorkflow struct {
	Name string `json:"name"`
}

func (k Kind) path(name string) string { return "/v1/" + string(k) + "/" + segment(name) }

// Objects lists a page of the objects of a kind.
func (c *Client) Objects(ctx context.Context, kind Kind, options ListOptions) ([]Object, Meta, error) {
	return get[[]Object](ctx, c, "/v1/"+string(kind)+"s", options.values())
}

// Object reads one object.
func (c *Client) Object(ctx context.Context, kind Kind, name string, q Query) (*Object, Meta, error) {
	return get[*Object](ctx, c, kind.path(name), q.values())
}

// DeleteObject removes an object and returns its name. A CronWorkflow takes its workflows with it, except those in the archive.
func (c *Client) DeleteObject(ctx context.Context, kind Kind, name string, options WriteOptions) (*Object, error) {
	return write[*Object](ctx, c, http.MethodDelete, kind.path(name), options)
}

// SuspendCron makes a CronWorkflow skip its scheduled times until it is resumed.
func (c *Client) SuspendCron(ctx context.Context, name string, options WriteOptions) (*Object, error) {
	return write[*Object](ctx, c, http.MethodPost, KindCron.path(name)+"/suspend", options)
}

// ResumeCron undoes SuspendCron.
func (c *Client) ResumeCron(ctx context.Context, name string, options WriteOptions) (*Object, error) {
	return write[*Object](ctx, c, http.MethodPost, KindCron.path(name)+"/resume", options)
}

// ConfigMap is a named set of strings that workflows can read.
type ConfigMap struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   Metadata          `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
	// Status is set for a memoization cache that has had entries. Data then has at most 1 MiB of them.
	Status *CacheStatus `json:"status,omitempty"`
}

// CacheStatus describes all the entries of a memoization cache.
type CacheStatus struct {
	Entries int `json:"entries"`
	// Bytes is what they count against the namespace's cache-bytes.
	Bytes int `json:"bytes"`
	// Evictions counts the entries that have given way to others.
	Evictions int `json:"evictions"`
	// Next is the last key shown, if there are further ones.
	Next string `json:"next,omitempty"`
}

// ConfigMaps lists a page of ConfigMaps.
func (c *Client) ConfigMaps(ctx context.Context, options ListOptions) ([]ConfigMap, Meta, error) {
	return get[[]ConfigMap](ctx, c, "/v1/configmaps", options.values())
}

// ConfigMap reads one ConfigMap.
func (c *Client) ConfigMap(ctx context.Context, name string, q Query) (*ConfigMap, Meta, error) {
	return c.ConfigMapAfter(ctx, name, "", q)
}

// ConfigMapAfter reads a memoization cache with its keys above after. CacheStatus.Next is that key for the next page.
func (c *Client) ConfigMapAfter(ctx context.Context, name, after string, q Query) (*ConfigMap, Meta, error) {
	v := q.values()
	setIfAny(v, "after", after)
	return get[*ConfigMap](ctx, c, "/v1/configmap/"+segment(name), v)
}

// DeleteConfigMap removes a ConfigMap and returns its name and namespace.
func (c *Client) DeleteConfigMap(ctx context.Context, name string, options WriteOptions) (*ConfigMap, error) {
	return write[*ConfigMap](ctx, c, http.MethodDelete, "/v1/configmap/"+segment(name), options)
}

// Secret describes a set of values that only tasks can read. No call returns the values.
type Secret struct {
	Metadata Metadata `json:"metadata"`
	Type     string   `json:"type,omitempty"`
	Keys     []string `json:"keys"`
}

// Secrets lists a page of Secrets.
func (c *Client) Secrets(ctx context.Context, options ListOptions) ([]Secret, Meta, error) {
	return get[[]Secret](ctx, c, "/v1/secrets", options.values())
}

// Secret describes one Secret.
func (c *Client) Secret(ctx context.Context, name string, q Query) (*Secret, Meta, error) {
	return get[*Secret](ctx, c, "/v1/secret/"+segment(name), q.values())
}

// DeleteSecret removes a Secret and returns its name and namespace.
func (c *Client) DeleteSecret(ctx context.Context, name string, options WriteOptions) (*Secret, error) {
	return write[*Secret](ctx, c, http.MethodDelete, "/v1/secret/"+segment(name), options)
}
