package manifest_test

import (
	"testing"

	"github.com/weirflow/weir/spec/manifest"
)

func TestOverridesMayBePartial(t *testing.T) {
	wantFaults(t, load(readFile(t, "testdata/valid/partial-overrides.yaml"), manifest.Options{}).Errors())
}
