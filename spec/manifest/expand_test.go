package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec/manifest"
)

func TestExpandIsToldOfTheCopiesOfTemplateDefaults(t *testing.T) {
	values := func(field string) (n int) {
		file := fmt.Sprintf("spec: {%s: {container: {args: [%s]}}, templates: [%s]}", field, strings.Repeat("a,", 400), strings.Repeat("{},", 400))
		manifest.Load([]manifest.Source{{Name: "f", Data: []byte(file)}}, manifest.Options{Expand: func(size manifest.Size) error {
			n = size.Values
			return nil
		}})
		return n
	}
	if plain, copied := values("arguments"), values("templateDefaults"); plain > 1000 || copied < 40_000 {
		t.Errorf("the file has %d values, and with defaults %d", plain, copied)
	}
}
