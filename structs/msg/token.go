package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// TokenRequest creates a token. The caller chooses the secret, since only its hash is stored and a repeated request must get the same token.
type TokenRequest struct {
	RequestID string
	Secret    string
	Name      string
	Rights    structs.Rights
	TTL       time.Duration
}

// BootstrapRequest creates the first token. With a Proof it may also replace that token.
type BootstrapRequest struct {
	RequestID string
	Secret    string
	// Proof, if set, is the secret's BootstrapProof.
	Proof string
}

// AccessRequest asks whether the caller has a right over the whole cluster. Without a Right it asks for the caller's own token.
type AccessRequest struct {
	Right structs.Right
	QueryOptions
}

// TokenReply holds a token. If the cluster uses none, the answer to an AccessRequest has no Token.
type TokenReply struct{ Token *structs.Token }

// TokenEvent creates a token. Its CreatedAt and ExpiresAt are worked out when it is applied.
type TokenEvent struct {
	Token structs.Token
	TTL   time.Duration
	// Bootstrap makes the first token, and turns tokens on. Reset lets it replace an earlier first token.
	Bootstrap, Reset bool
}

func (TokenEvent) event() {}

type RevokeEvent struct{ Name string }

func (RevokeEvent) event() {}
