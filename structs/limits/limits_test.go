package limits

import (
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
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

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var units = strings.NewReplacer("kib", "1024", "mib", "1048576", "gib", "1073741824", " KiB", "<<10", " MiB", "<<20", " GiB", "<<30", ",", "")

// valuesIn returns the limits that a pattern finds in a file. Its groups are a name, and a value as the source or the page writes it.
func valuesIn(t *testing.T, path, pattern string) map[string]string {
	values := map[string]string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, path), -1) {
		result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, units.Replace(match[2]))
		if _, twice := values[match[1]]; twice || err != nil {
			t.Fatalf("%s has %s twice, or with a bad value: %v", path, match[1], err)
		}
		values[match[1]] = result.Value.String()
	}
	return values
}

const page = "../../docs/reference/limits.md"

func TestThePageHasEveryLimitWithItsValue(t *testing.T) {
	defined, listed := valuesIn(t, "limits.go", `Limit\{"([^"]+)", ([^}]+)\}`), valuesIn(t, page, "(?m)^\\| `([^`]+)` \\| ([^|]+) \\|")
	for name, value := range defined {
		if listed[name] != value {
			t.Errorf("%s is %s, and docs/reference/limits.md says %q", name, value, listed[name])
		}
	}
	if len(defined) == 0 || len(listed) != len(defined) {
		t.Errorf("docs/reference/limits.md has %d rows for %d limits", len(listed), len(defined))
	}
}

func TestThePageHasTheTimes(t *testing.T) {
	text, spelt := read(t, page), strings.NewReplacer(" min", "m", " ", "")
	for row, want := range map[string]time.Duration{
		"by default": DefaultQueryWait, "at most": MaxQueryWait, "headers": HeaderTimeout, "whole request": RequestTimeout,
		"on a connection": IdleTimeout, "of an artifact": ReplyTimeout, "longer reply": StreamTimeout, "more to send": StreamTimeout, "of a backup": StreamTimeout,
		"whole backup": BackupTimeout,
		"RPC port":     HandshakeTimeout, "for calls": SilenceTimeout, "request or reply": StallTimeout,
	} {
		_, rest, _ := strings.Cut(text, row+" | ")
		value, _, _ := strings.Cut(rest, " |")
		if got, err := time.ParseDuration(spelt.Replace(value)); err != nil || got != want {
			t.Errorf("the row that ends with %q says %q, want %v", row, value, want)
		}
	}
}
