package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"
)

// Right is what a token may do in a namespace. Each includes those before it.
type Right string

// The rights.
const (
	// RightMetrics is given only in AllNamespaces, and reads nothing but the agents' metrics.
	RightMetrics Right = "metrics"
	RightRead    Right = "read"
	RightSubmit  Right = "submit"
	RightAdmin   Right = "admin"
)

// Token is a set of rights that a secret stands for.
type Token struct {
	Name string `json:"name"`
	// Secret comes only with the answer that creates the token. It is what Config.Token takes.
	Secret string `json:"secret,omitempty"`
	// Rights are given by namespace. A right in AllNamespaces holds in every namespace, and over the cluster as a whole.
	Rights    map[string]Right `json:"rights"`
	CreatedAt time.Time        `json:"createdAt"`
	ExpiresAt time.Time        `json:"expiresAt,omitzero"`
}

// BootstrapOptions are the options of BootstrapToken.
type BootstrapOptions struct {
	WriteOptions
	// Secret is generated unless it is set. Set it to repeat a call under the same IdempotencyKey.
	Secret string
	// GossipKey, if set, allows the call from any machine, and lets it replace a first token that was lost. It is not sent.
	GossipKey []byte
}

// BootstrapToken makes the first token, which has every right. From then on each request needs a token.
func (c *Client) BootstrapToken(ctx context.Context, options BootstrapOptions) (*Token, error) {
	body := map[string]string{"secret": cmp.Or(options.Secret, rand.Text())}
	if options.GossipKey != nil {
		mac := hmac.New(sha256.New, options.GossipKey)
		fmt.Fprintf(mac, "acl bootstrap %x", sha256.Sum256([]byte(body["secret"])))
		body["proof"] = hex.EncodeToString(mac.Sum(nil))
	}
	return writeJSON[*Token](ctx, c, http.MethodPost, "/v1/acl/bootstrap", body, options.WriteOptions)
}

// TokenOptions are the options of CreateToken.
type TokenOptions struct {
	WriteOptions
	// Secret is as in BootstrapOptions.
	Secret string
	// TTL, unless zero, is how long the token is valid.
	TTL time.Duration
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, name string, rights map[string]Right, options TokenOptions) (*Token, error) {
	body := struct {
		Name   string           `json:"name"`
		Rights map[string]Right `json:"rights"`
		TTL    string           `json:"ttl"`
		Secret string           `json:"secret"`
	}{name, rights, options.TTL.String(), cmp.Or(options.Secret, rand.Text())}
	return writeJSON[*Token](ctx, c, http.MethodPost, "/v1/acl/tokens", body, options.WriteOptions)
}

// RevokeToken removes a token.
func (c *Client) RevokeToken(ctx context.Context, name string, options WriteOptions) (*Token, error) {
	return write[*Token](ctx, c, http.MethodDelete, "/v1/acl/token/"+segment(name), options)
}

// Tokens lists a page of tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context, options ListOptions) ([]Token, Meta, error) {
	return get[[]Token](ctx, c, "/v1/acl/tokens", options.values())
}

// OwnToken describes the token that the client sends.
func (c *Client) OwnToken(ctx context.Context) (*Token, error) {
	token, _, err := get[*Token](ctx, c, "/v1/acl/self", nil)
	return token, err
}
