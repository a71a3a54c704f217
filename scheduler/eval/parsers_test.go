package eval

import (
	"regexp"
	"strings"
	"testing"
)

// FuzzExpand holds the expansion of $(NAME) to a regular expression that says the same.
func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"", "$", "$$", "$(A)", "$$(A)", "$$$(A)$(B)", "$(A", "$($$", "$($(A))", "$()", "a$b$(EMPTY))"} {
		f.Add(seed)
	}
	env := environment{values: map[string]string{"A": "$(A)$$", "EMPTY": ""}}
	reference := regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	f.Fuzz(func(t *testing.T, text string) {
		want := reference.ReplaceAllStringFunc(text, func(match string) string {
			if match == "$$" {
				return "$"
			}
			if value, known := env.values[match[2:len(match)-1]]; known {
				return value
			}
			return match
		})
		if got, err := env.expand(text); err != nil || got != want {
			t.Errorf("%q gave %q and %v, want %q", text, got, err, want)
		}
	})
}

// If each "$(" were followed to the end in search of its ")", this would take the leader's loop many minutes.
func TestExpandReadsUnclosedReferencesOnce(t *testing.T) {
	text := strings.Repeat("$(", 4<<20)
	if got, err := new(environment).expand(text); err != nil || got != text {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestARepositoryMayHaveAliasesButNotABomb(t *testing.T) {
	if r, err := parseRepository("s3: {bucket: &name b, keyPrefix: *name}"); err != nil || r.KeyPrefix != "b" {
		t.Errorf("got %+v, %v", r, err)
	}
	bomb := "s3: {bucket: &long " + strings.Repeat("x", 100_000) + ", more: [" + strings.Repeat("*long,", 100) + "]}"
	if _, err := parseRepository(bomb); err == nil || !strings.Contains(err.Error(), "aliases expanded exceeds the limit configmap-bytes") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseRepository(f *testing.F) {
	for _, seed := range []string{
		"", "archiveLogs: true", "s3: {bucket: b, keyFormat: '{{pod.name}}', accessKeySecret: {name: s, key: k}}", "s3: {}", "gcs: {}", "s3: {1: 2}",
		"s3: &a {bucket: *a}", "s3: {bucket: .nan}", "- s3",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRepository(text); err == nil && r.location.Located() && r.location.Address().Bucket == "" {
			t.Errorf("%q gave a store without a bucket", text)
		}
	})
}
