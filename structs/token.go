package structs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// Right is what a token may do in a namespace. Each includes those before it.
type Right string

const (
	// RightMetrics is given only in AllNamespaces, and reads nothing but the agents' metrics.
	RightMetrics Right = "metrics"
	RightRead    Right = "read"
	RightSubmit  Right = "submit"
	RightAdmin   Right = "admin"
)

// AllRights lists them from the least to the most.
var AllRights = []Right{RightMetrics, RightRead, RightSubmit, RightAdmin}

// Rights maps a namespace to the right in it. A right in AllNamespaces holds in every namespace, and over the cluster itself.
type Rights map[string]Right

// Allow reports whether they include a right in a namespace, which may be AllNamespaces.
func (r Rights) Allow(right Right, namespace string) bool {
	held := max(slices.Index(AllRights, r[namespace]), slices.Index(AllRights, r[AllNamespaces]))
	return held >= 0 && held >= slices.Index(AllRights, right)
}

// Token is an access token. Only the hash of its secret is stored.
type Token struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Hash      string
	Name      string
	Rights    Rights
	CreatedAt Time
	// ExpiresAt is zero for a token that lasts until it is revoked.
	ExpiresAt Time
}

func (*Token) Table() Table  { return TableTokens }
func (t *Token) Key() string { return string(newKey().text(t.Hash)) }

func (t *Token) Expired(now Time) bool { return t.ExpiresAt != 0 && now >= t.ExpiresAt }

// HashSecret returns a token's Hash. Secrets are long and random, so a slow hash would add nothing.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// BootstrapProof is a MAC of a secret under the gossip key. It lets someone who holds that key replace a lost first token.
func BootstrapProof(gossipKey []byte, secret string) string {
	mac := hmac.New(sha256.New, gossipKey)
	mac.Write([]byte("acl bootstrap " + HashSecret(secret)))
	return hex.EncodeToString(mac.Sum(nil))
}
