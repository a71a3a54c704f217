package catalog

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// CreateToken stores a token. The first one must come from a bootstrap, and from then on every user needs one.
func (c Catalog) CreateToken(e msg.TokenEvent) msg.Outcome {
	token := e.Token
	tokens := slices.Collect(state.All[*structs.Token](c.Draft.Reader))
	sameName := findToken(tokens, func(t *structs.Token) bool { return t.Name == token.Name })
	switch {
	case e.Bootstrap && !e.Reset && c.Cluster.Tokens:
		return planning.Refuse(msg.CodeConflict, "the cluster has its first token already; if that is lost, `weir acl bootstrap -gossip-key FILE` replaces it")
	case !e.Bootstrap && !c.Cluster.Tokens:
		return planning.Refuse(msg.CodeConflict, "the cluster does not use tokens yet; `weir acl bootstrap` makes the first")
	case !e.Bootstrap && sameName != nil && !sameName.Expired(c.Now):
		return planning.Refuse(msg.CodeAlreadyExists, "a token named %s exists", token.Name)
	case c.Draft.Token(token.Hash) != nil:
		return planning.Refuse(msg.CodeAlreadyExists, "a token with that secret exists")
	}
	isExpired := func(t *structs.Token) bool { return t.Expired(c.Now) }
	expired := findToken(tokens, isExpired)
	live := slices.DeleteFunc(tokens, isExpired)
	if err := limits.Tokens.Check("the number of tokens", len(live)+1); err != nil && !e.Bootstrap {
		return planning.Refuse(msg.CodeTooLarge, "%v", err)
	}
	// Each new token removes an expired one, so those cannot pile up.
	for _, old := range []*structs.Token{sameName, expired} {
		if old != nil {
			c.Draft.Delete(old)
		}
	}
	token.CreatedAt = c.Now
	if e.TTL > 0 {
		token.ExpiresAt = c.Now.Add(e.TTL)
	}
	c.Draft.Put(&token)
	c.Cluster.Tokens, c.Cluster.TokensFrom = true, 0
	return msg.Outcome{Receipt: structs.Receipt{Token: &token}}
}

// RewindToken restarts a token's lifetime, if the clock has been set back to before it was made.
func (c Catalog) RewindToken(token structs.Token) {
	if token.ExpiresAt != 0 && token.CreatedAt > c.Now {
		token.CreatedAt, token.ExpiresAt = c.Now, c.Now.Add(token.ExpiresAt.Sub(token.CreatedAt))
		c.Draft.Put(&token)
	}
}

// RevokeToken deletes a token, unless that could leave the cluster without an administrator.
func (c Catalog) RevokeToken(e msg.RevokeEvent) msg.Outcome {
	tokens := slices.Collect(state.All[*structs.Token](c.Draft.Reader))
	token := findToken(tokens, func(t *structs.Token) bool { return t.Name == e.Name })
	if token == nil {
		return planning.Refuse(msg.CodeNotFound, "token %.300s not found", e.Name)
	}
	if isPermanentAdmin(token) && !slices.ContainsFunc(tokens, func(t *structs.Token) bool { return t != token && isPermanentAdmin(t) }) {
		return planning.Refuse(msg.CodeConflict, "%s is the last token with admin rights on every namespace and no end; create another first", e.Name)
	}
	c.Draft.Delete(token)
	c.Cluster.TokensFrom = 0
	return msg.Outcome{Receipt: structs.Receipt{Token: token}}
}

// findToken returns the last token that matches, or nil.
func findToken(tokens []*structs.Token, matches func(*structs.Token) bool) *structs.Token {
	for _, token := range slices.Backward(tokens) {
		if matches(token) {
			return token
		}
	}
	return nil
}

func isPermanentAdmin(token *structs.Token) bool {
	return token.ExpiresAt == 0 && token.Rights.Allow(structs.RightAdmin, structs.AllNamespaces)
}
