package userns

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestTheProfileIsForTheBinaryAndNothingElse(t *testing.T) {
	got, err := AppArmorProfile("/home/a b/weir")
	if err != nil || !strings.Contains(got, "\nprofile weir \"/home/a b/weir\" flags=(unconfined) {\n  userns,\n") || strings.Contains(got, profiledPath) {
		t.Errorf("got %v:\n%s", err, got)
	}
	for _, path := range []string{"/opt/*/weir", "/a\" {}\n", "/a\nb", "/@{HOME}/weir", `/a\x2a`} {
		if got, err := AppArmorProfile(path); err == nil {
			t.Errorf("%q gave:\n%s", path, got)
		}
	}
}

func TestAnErrorNamesTheProfileOnlyIfThatIsMissing(t *testing.T) {
	for _, c := range []struct {
		restricted, label string
		named             bool
	}{
		{"1\n", "unconfined\n", true},
		{"1\n", "unprivileged_userns (enforce)\n", true},
		{"1\n", "weir (unconfined)\n", false},
		{"0\n", "unconfined\n", false},
		{"", "", false},
	} {
		err := explain(fs.ErrPermission, c.restricted, c.label)
		if !errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "weir apparmor") != c.named {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
