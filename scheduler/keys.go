package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// deleteKey forgets the artifact that was last saved under a key, and has its node remove the file.
func (p *pass) deleteKey(e msg.DeleteKeyEvent) msg.Outcome {
	row := p.Draft.KeyedArtifact(e.Namespace, e.Key)
	if row == nil {
		return planning.Refuse(msg.CodeNotFound, "the nodes keep no artifact under the key %.300q in namespace %s", e.Key, e.Namespace)
	}
	p.Draft.Delete(row)
	held := row.Artifact.Held
	p.SendCleanup(&structs.Cleanup{Node: p.Draft.Holder(held.Node, held.Allocation), Artifacts: []structs.ArtifactOrder{{Artifact: row.Artifact}}})
	return msg.Outcome{}
}
