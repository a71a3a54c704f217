package results

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryLabelGetsASafeNameOfItsOwn(t *testing.T) {
	long := strings.Repeat("é", 200)
	names, taken := fileNames{}, map[string]bool{}
	for _, label := range []string{"", ".", "..", "../a", "a/b", "a\\b", "a_b", "A_B", "a_b~2", "a\x00\nb", marker, long + "1", long + "2"} {
		name := names.take(label)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "/\\\x00\n ") || name[0] == '.' || len(name) > 130 || taken[strings.ToLower(name)] {
			t.Errorf("%q is named %q", label, name)
		}
		taken[strings.ToLower(name)] = true
	}
}
