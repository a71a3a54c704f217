package eval

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/structs"
)

// A manual retry keeps successful steps even if their artifacts are gone, since running them again may do harm.
// A task that needs such an artifact ends as Error, and its message has the command that makes the artifact again.

// RestartAdvice returns advice that helps whichever artifact is gone.
func (c *Context) RestartAdvice() string {
	return "To run all steps again: " + c.restartCommand(c.step(structs.EntrySeq))
}

// missingClaimMessage is the error of a task whose node turns out to lack the folder of a claim that has been used.
func (c *Context) missingClaimMessage(claim *structs.Claim) string {
	advice := fmt.Sprintf("To start it empty, run `weir claim delete %s -n %s` and apply it again", claim.Name, claim.Namespace)
	if claim.Workflow != 0 {
		advice = c.RestartAdvice()
	}
	_, node := c.Draft.ClaimHolder(claim)
	return fmt.Sprintf("the volume claim %s has been used, but its folder claims/%s is gone from the node %s. Put that back and retry. %s",
		claim.Name, claim.Folder, node, advice)
}

// restartCommand selects by ID, which unlike a name needs no quoting.
func (c *Context) restartCommand(s *structs.Step) string {
	return fmt.Sprintf("weir retry %s -n %s --restart-successful --node-field-selector id=%s",
		c.Header.Name, c.Header.Namespace, structs.ArgoID(c.Header.Name, s.Path))
}

// origin returns the step that an artifact came from and that step's own record of it, or nils.
func (c *Context) origin(a structs.Artifact) (*structs.Step, *structs.Artifact) {
	if s := c.step(a.Origin); s != nil {
		if own := structs.FindArtifact(s.OutputArtifacts, a.OriginName); own != nil {
			return s, own
		}
	}
	return nil, nil
}

// inputParts is parts for an input artifact. Its reference may have been copied before artifactGC deleted it, so the origin decides.
func (c *Context) inputParts(a structs.Artifact) ([]structs.ArtifactPart, error) {
	if _, own := c.origin(a); own != nil {
		a.Deleted = own.Deleted
	}
	return c.parts(a)
}

// withRemedy adds advice to the error that says why an input artifact of user is gone.
func (c *Context) withRemedy(gone error, a structs.Artifact, user *structs.Step) error {
	if gone == nil || a.Origin == 0 {
		return gone
	}
	producer, _ := c.origin(a)
	if producer == nil {
		return fmt.Errorf("%w. %s", gone, c.RestartAdvice())
	}
	advice := "To run that again: " + c.restartCommand(producer)
	// The command restarts only one step. If several artifacts are gone, artifactGC may delete what one retry has made before the next.
	if !producer.Restartable(c.step) || slices.ContainsFunc(slices.Concat(user.InputArtifacts, producer.InputArtifacts), func(other structs.Artifact) bool {
		_, err := c.inputParts(other)
		return err != nil && other.Origin != 0 && other.Origin != a.Origin
	}) {
		advice = c.RestartAdvice()
	}
	return fmt.Errorf("%w. It came from the step %s. %s", gone, c.Header.DisplayName(producer), advice)
}
