package scheduler

import "github.com/weirflow/weir/structs"

// releaseSecretTexts removes the uses of an allocation that has ended.
func (p *pass) releaseSecretTexts(allocation *structs.Allocation) {
	for hash := range allocation.SplicedHashes {
		if use := (&structs.SecretUse{Hash: hash, Allocation: allocation.ID}); p.Draft.Has(use) {
			p.Draft.Delete(use)
			p.releasedTexts = append(p.releasedTexts, hash)
		}
	}
}

// dropSecretTexts removes the released texts that have no use left. It comes after placement, so a task hands its texts on to the next.
func (p *pass) dropSecretTexts() {
	for _, hash := range p.releasedTexts {
		if !p.Draft.IsSecretTextUsed(hash) {
			p.Draft.Delete(&structs.SecretText{Hash: hash})
		}
	}
}
