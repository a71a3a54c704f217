package redact

import (
	"strings"
	"testing"
)

var peekedSecrets = []string{"hunter2!", "it's a 'long' secret, of well above thirty-two bytes", "first line\nab"}

func TestPeekShowsAllThatCannotBeASecret(t *testing.T) {
	for printed, want := range map[string]string{
		"\r10%":             "\r10%",
		"key: hunt":         "key: ",
		"key: hunter2!":     "key: ***",
		"key: hunter2! 20%": "key: *** 20%",
		"key: hunted":       "key: hunted",
		`key: \h\u\n\t`:     `key: \`,
		"first line\na":     "***\n",
	} {
		s := Stream{Mask: NewMask(peekedSecrets)}
		got := string(s.Next([]byte(printed)))
		got += string(s.Peek())
		if got != want {
			t.Errorf("%q: got %q, want %q", printed, got, want)
		}
	}
}

// So no split between writes lets a reader see a byte that the finished log hides.
func FuzzAPeekIsTheStartOfTheMaskedText(f *testing.F) {
	for _, secret := range peekedSecrets {
		f.Add("a " + secret + secret + " b")
		f.Add(strings.Repeat("\r50%", 40) + `\` + strings.Join(strings.Split(secret, ""), `\`))
		f.Add(strings.ReplaceAll(secret, "'", `'"'"'`) + "\n" + secret[:7] + secret)
	}
	mask := NewMask(peekedSecrets)
	f.Fuzz(func(t *testing.T, text string) {
		s, whole, sent := Stream{Mask: mask}, mask.Text(text), ""
		for _, b := range []byte(text) {
			sent += string(s.Next([]byte{b}))
			if seen := sent + string(s.Peek()); !strings.HasPrefix(whole, seen) {
				t.Fatalf("%q was seen of %q", seen, whole)
			}
		}
		sent += string(s.End())
		if sent != whole {
			t.Errorf("peeking changed %q to %q", whole, sent)
		}
	})
}
