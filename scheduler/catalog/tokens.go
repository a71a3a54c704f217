package catalog

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (p Catalog) CreateToken(e msg.TokenEvent) msg.Outcome {
	token := e.Token
	namesake, expired, live := p.surveyTokens(token.Name)
	switch {
	case e.Bootstrap && !e.Reset && p.Cluster.Tokens:
		return planning.Refuse(msg.CodeConflict, "the cluster has its first token already; if that is lost, `weir acl bootstrap -gossip-key FILE` replaces it")
	case !e.Bootstrap && !p.Cluster.Tokens:
		return planning.Refuse(msg.CodeConflict, "the cluster does not use tokens yet; `weir acl bootstrap` makes the first")
	case !e.Bootstrap && namesake != nil && !namesake.Expired(p.Now):
		return planning.Refuse(msg.CodeAlreadyExists, "a token named %s exists", token.Name)
	case p.Draft.Token(token.Hash) != nil:
		return planning.Refuse(msg.CodeAlreadyExists, "a token with that secret exists")
	}
	if err := limits.Tokens.Check("the number of tokens", live+1); err != nil && !e.Bootstrap {
		return planning.Refuse(msg.CodeTooLarge, "%v", err)
	}
	// One expired token goes for each that comes, so they cannot pile up.
	for _, old := range []*structs.Token{namesake, expired} {
		if old != nil {
			p.Draft.Delete(old)
		}
	}
	token.CreatedAt = p.Now
	if e.TTL > 0 {
		token.ExpiresAt = p.Now.Add(e.TTL)
	}
	p.Draft.Put(&token)
	p.Cluster.Tokens, p.Cluster.TokensFrom = true, 0
	return msg.Outcome{Receipt: structs.Receipt{Token: &token}}
}

func (p Catalog) RevokeToken(e msg.RevokeEvent) msg.Outcome {
	token, _, _ := p.surveyTokens(e.Name)
	if token == nil {
		return planning.Refuse(msg.CodeNotFound, "token %.300s not found", e.Name)
	}
	if managesForGood(token) && !p.hasOtherManager(token) {
		return planning.Refuse(msg.CodeConflict, "%s is the last token with admin rights on every namespace and no end; create another first", e.Name)
	}
	p.Draft.Delete(token)
	p.Cluster.TokensFrom = 0
	return msg.Outcome{Receipt: structs.Receipt{Token: token}}
}

// surveyTokens finds the token of a name and one that has expired, and counts those that have not.
func (p Catalog) surveyTokens(name string) (named, expired *structs.Token, live int) {
	for token := range state.All[*structs.Token](p.Draft.Reader) {
		if token.Name == name {
			named = token
		}
		if token.Expired(p.Now) {
			expired = token
		} else {
			live++
		}
	}
	return named, expired, live
}

func (p Catalog) hasOtherManager(token *structs.Token) bool {
	for other := range state.All[*structs.Token](p.Draft.Reader) {
		if other.Hash != token.Hash && managesForGood(other) {
			return true
		}
	}
	return false
}

func managesForGood(token *structs.Token) bool {
	return token.ExpiresAt == 0 && token.Rights.Allow(structs.RightAdmin, structs.AllNamespaces)
}
