package cli

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

func TestARemedyNamesANamespaceOnlyWhereOneMatters(t *testing.T) {
	for _, c := range []struct{ chosen, workflows, stop string }{
		{"", "default", "weir stop w"},
		{"team", "team", "weir stop w -n team"},
		{"team", "default", "weir stop w -n default"},
	} {
		var a app
		a.config.Namespace = c.chosen
		got := mapped(a.remedies(&api.Why{Namespace: c.workflows, Name: "w", Paused: true}), func(r render.Remedy) string { return r.Command })
		if want := []string{"weir operator scheduler resume", c.stop}; !slices.Equal(got, want) {
			t.Errorf("with -n %q: got %q, want %q", c.chosen, got, want)
		}
	}
}
