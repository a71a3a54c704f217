package generate

import (
	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec"
)

// SharedClaim names both a PersistentVolumeClaim and the volume by which workflows mount it.
const SharedClaim = "shared"

// OwnClaims are the volumeClaimTemplates.
var OwnClaims = []string{"data", "scratch"}

// declareClaims declares them all, since a borrowed template may mount any.
func (b *builder) declareClaims(s *spec.WorkflowSpec) {
	if b.Claims == 0 {
		return
	}
	for _, name := range OwnClaims {
		s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, spec.PersistentVolumeClaim{Metadata: spec.ObjectMeta{Name: name}})
	}
	s.Volumes = []spec.Volume{{Name: SharedClaim, PersistentVolumeClaim: &spec.ClaimRef{ClaimName: SharedClaim}}}
	if b.Roll(30) {
		s.VolumeClaimGC = &spec.VolumeClaimGC{Strategy: "OnWorkflowCompletion"}
	}
}

// mountClaims now and then mounts two, which may be on different nodes.
func (b *builder) mountClaims(c *spec.Container) {
	if !b.Roll(b.Claims) {
		return
	}
	var names []string
	for range dice.Pick(b.Dice, 1, 1, 1, 2) {
		names = appendNew(names, dice.Pick(b.Dice, OwnClaims[0], OwnClaims[0], OwnClaims[1], SharedClaim))
	}
	for _, name := range names {
		c.VolumeMounts = append(c.VolumeMounts, spec.VolumeMount{Name: name, MountPath: "/mnt/" + name})
	}
}
