package generate

import (
	"slices"

	"github.com/weirflow/weir/spec"
)

// useDaemons gives the calls that would read a daemon's output its address instead.
func (b *builder) useDaemons(t *spec.Template, scope string) {
	for daemon := range t.Calls {
		i := slices.IndexFunc(b.templates, func(other spec.Template) bool { return other.Name == daemon.Template })
		if i < 0 || b.templates[i].Daemon == nil || daemon.Looped() {
			continue
		}
		for call := range t.Calls {
			if p := spec.FindParameter(call.Arguments.Parameters, Input); p != nil && string(*p.Value) == outputTag(scope, daemon.Name) {
				*p.Value = spec.Text("{{" + scope + "." + daemon.Name + ".ip}}")
			}
		}
	}
}
