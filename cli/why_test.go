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

func TestARemedyEndsOnlyTheWaitThatItNames(t *testing.T) {
	gate := api.Wait{Step: "w.gate", Reason: "person", Resumable: true}
	held, timed := api.Wait{Step: "w.next", Reason: "person"}, api.Wait{Step: "w.soak", Reason: "timer", Resumable: true}
	const one, lift = "weir resume w --node-field-selector 'name=w.gate'", "weir resume w --suspension-only"
	for _, c := range []struct {
		why  api.Why
		want []string
	}{
		{api.Why{Waits: []api.Wait{gate}}, []string{"weir resume w"}},
		{api.Why{Waits: []api.Wait{gate, timed}}, []string{one, "weir resume w"}},
		{api.Why{Waits: []api.Wait{held}, Suspended: true}, []string{lift}},
		{api.Why{Waits: []api.Wait{gate, held}, Suspended: true}, []string{lift, one}},
	} {
		c.why.Name = "w"
		got := mapped(new(app).remedies(&c.why), func(r render.Remedy) string { return r.Command })
		if want := slices.Concat(c.want, []string{"weir stop w"}); !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", c.why, got, want)
		}
	}
}
