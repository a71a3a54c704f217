package s3

import (
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestTheLargestArtifactFitsInAnUpload(t *testing.T) {
	const mib = 1 << 20
	for limit, want := range map[int]int{limits.ArtifactBytes.Max: 27 * mib, 1: 5 * mib, 60_000 * mib: 6 * mib, 60_000*mib + 1: 7 * mib} {
		limittest.Lower(t, &limits.ArtifactBytes, limit)
		if got := partBytes(); got != want || got*10_000 < limit {
			t.Errorf("for artifacts of up to %d bytes a part has %d, want %d", limit, got, want)
		}
	}
}
