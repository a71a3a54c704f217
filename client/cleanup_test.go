package client_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestCleanupTellsOfAnArtifactThatItLeaves(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	n.expected = "cannot delete an artifact"
	var cause string
	n.change(func() {
		n.refuse = func(request *msg.ReportRequest) error {
			for _, id := range request.Cleaned {
				cause = request.Undeleted[id]
			}
			return nil
		}
	})
	n.clean(structs.Cleanup{Artifacts: []structs.ArtifactOrder{{Artifact: structs.Artifact{Name: "a", Location: structs.Location{Raw: &spec.RawArtifact{}}}}}})
	if !strings.Contains(cause, "cannot be deleted") {
		t.Errorf("the servers were told %q", cause)
	}
	n.clean(structs.Cleanup{})
	if cause != "" {
		t.Errorf("a clean-up that worked came with %q", cause)
	}
}
