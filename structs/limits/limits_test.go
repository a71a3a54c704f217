package limits

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCheckAllowsTheLimitAndNamesItBeyond(t *testing.T) {
	limit := Limit{"things", 3}
	if err := limit.Check("the box", 3); err != nil {
		t.Error(err)
	}
	if err, want := limit.Check("the box", 4), "the box exceeds the limit things (3)"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestEveryLimitIsDocumented(t *testing.T) {
	source, err := os.ReadFile("limits.go")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`Limit\{"([^"]+)"`).FindAllStringSubmatch(string(source), -1)
	if rows := strings.Count(string(page), "\n| `"); rows != len(names) {
		t.Errorf("docs/limits.md has %d rows for %d limits", rows, len(names))
	}
	for _, name := range names {
		if !strings.Contains(string(page), "| `"+name[1]+"` |") {
			t.Errorf("docs/limits.md lacks %s", name[1])
		}
	}
}
