package watch

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
)

func TestARemedyNamesANamespaceOnlyWhereOneMatters(t *testing.T) {
	for _, c := range []struct{ chosen, workflows, stop string }{
		{"", "default", "weir stop w"},
		{"team", "team", "weir stop w -n team"},
		{"team", "default", "weir stop w -n default"},
	} {
		watcher := &Watcher{Env: &command.Env{Config: api.Config{Namespace: c.chosen}}}
		got := lists.Map(watcher.remedies(&api.Why{Namespace: c.workflows, Name: "w", Paused: true}), func(r render.Remedy) string { return r.Command })
		if want := []string{"weir operator scheduler resume", c.stop}; !slices.Equal(got, want) {
			t.Errorf("with -n %q: got %q, want %q", c.chosen, got, want)
		}
	}
}

func TestARemedyEndsOnlyTheWaitThatItNames(t *testing.T) {
	gate := api.Wait{Step: "w.gate", Reason: "person", Resumable: true}
	held, timed := api.Wait{Step: "w.next", Reason: "person"}, api.Wait{Step: "w.soak", Reason: "timer", Resumable: true}
	const one, unsuspend = "weir resume w --node-field-selector 'name=w.gate'", "weir resume w --suspension-only"
	for _, c := range []struct {
		why  api.Why
		want []string
	}{
		{api.Why{Waits: []api.Wait{gate}}, []string{"weir resume w"}},
		{api.Why{Waits: []api.Wait{gate, timed}}, []string{one, "weir resume w"}},
		{api.Why{Waits: []api.Wait{held}, Suspended: true}, []string{unsuspend}},
		{api.Why{Waits: []api.Wait{gate, held}, Suspended: true}, []string{unsuspend, one}},
	} {
		c.why.Name = "w"
		got := lists.Map((&Watcher{Env: &command.Env{}}).remedies(&c.why), func(r render.Remedy) string { return r.Command })
		if want := slices.Concat(c.want, []string{"weir stop w"}); !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", c.why, got, want)
		}
	}
}
