package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// TokenRequest creates a token. The caller chooses the secret, so that a repeat of the request can be answered.
type TokenRequest struct {
	RequestID string
	Secret    string
	Name      string
	Rights    structs.Rights
	TTL       time.Duration
}

// BootstrapRequest creates the first token, or with a Proof replaces it.
type BootstrapRequest struct {
	RequestID string
	Secret    string
	// Proof, if set, is the secret's BootstrapProof.
	Proof string
}

// AccessRequest asks whether the caller has a right over the cluster as a whole, or with no Right just who it is.
type AccessRequest struct {
	Right structs.Right
	QueryOptions
}

// TokenReply has no Token if it tells who the caller is, and the cluster asks for none.
type TokenReply struct{ Token *structs.Token }

// TokenEvent creates a token. Its CreatedAt and ExpiresAt are worked out when it is applied.
type TokenEvent struct {
	Token structs.Token
	TTL   time.Duration
	// Bootstrap makes the first token, and turns tokens on. With Reset it replaces that one.
	Bootstrap, Reset bool
}

// RevokeEvent removes the token of a name.
type RevokeEvent struct{ Name string }

func (TokenEvent) event() {}

func (RevokeEvent) event() {}
