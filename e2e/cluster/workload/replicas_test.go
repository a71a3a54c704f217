package workload

import (
	"testing"

	"github.com/weirflow/weir/api"
)

func TestReplicasMustBeSoundAndEqualAtOneIndex(t *testing.T) {
	r := replicas{digests: map[uint64]digest{}}
	for _, c := range []struct {
		server   string
		check    api.CheckResult
		breaches int
	}{
		{"a", api.CheckResult{Index: 7, Digest: "x"}, 0},
		{"b", api.CheckResult{Index: 8, Digest: "y"}, 0},
		{"b", api.CheckResult{Index: 7, Digest: "x"}, 0},
		{"c", api.CheckResult{Index: 8, Digest: "z"}, 1},
		{"c", api.CheckResult{Index: 9, Digest: "z", Breaches: []string{"a holder is dead"}}, 1},
	} {
		if got := r.add(c.server, &c.check); len(got) != c.breaches {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
