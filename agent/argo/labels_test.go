package argo_test

import (
	"net/http"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestALabelWithTooManyValuesIsRefusedAndNotCutShort(t *testing.T) {
	s := serve(t) // It lowers a limit, so it cannot run beside the others.
	for _, name := range []string{"a", "b"} {
		s.Submit(waiting("name: " + name + ", labels: {run: " + name + "}"))
		s.stop(name)
	}
	s.Collect()
	const values = "GET /api/v1/archived-workflows-label-values?listOptions.labelSelector=run"
	limittest.Lower(t, &limits.PageItems, 2)
	s.expect(http.StatusOK, values, "", `{"items":["a","b"]}`)
	limittest.Lower(t, &limits.PageItems, 1)
	s.expect(http.StatusRequestEntityTooLarge, values, "", "values of the label run in the archive exceeds the limit page-items")
}
