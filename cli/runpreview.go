package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/preview"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

// preview is --dry-run.
func (r *runner) preview(bundle *manifest.Bundle) error {
	for i, source := range bundle.Workflows {
		namespace := cmp.Or(source.Metadata.Namespace, r.config.Namespace, api.DefaultNamespace)
		w, err := preview.Of(source, bundle, namespace, r.show.fold.loops)
		if err != nil {
			return fmt.Errorf("workflow %s: %w", stub.ObjectName(source.Metadata), err)
		}
		err = r.keeper.out.print(w, []string{w.Name}, func() []string {
			return slices.Concat(make([]string, min(i, 1)), w.Lines(r.stdout.page()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
