package redact

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

const long = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789"

func inParts(mask *Mask, text string, size int) string {
	s := Stream{Mask: mask}
	var out []byte
	for ; len(text) > size; text = text[size:] {
		out = append(out, s.Next([]byte(text[:size]))...)
	}
	return string(append(append(out, s.Next([]byte(text))...), s.End()...))
}

func TestSecretsAreMaskedHoweverTheTextIsSplit(t *testing.T) {
	for name, c := range map[string]struct {
		secrets    []string
		text, want string
	}{
		"plain":              {[]string{"hunter2"}, "a hunter2 b hunter2", "a *** b ***"},
		"a false start":      {[]string{"aabaac"}, "aabaabaac aabaa", "aab*** aabaa"},
		"too short":          {[]string{"true", "", " 1\n", "12345"}, "true 1 12345", "true 1 ***"},
		"a trailing newline": {[]string{"hunter2\n"}, "<hunter2> hunter2\nx", "<***> ***\nx"},
		"overlapping":        {[]string{"abcdef", "defghi", "bcdefgh"}, "-abcdefghi-", "-***-"},
		"one inside another": {[]string{"secret", "a-secret-key"}, "a-secret-key a-secret-", "*** a-***-"},
		"repeating":          {[]string{"ababa"}, "xabababax", "x***x"},
		"long":               {[]string{long}, "<" + long + ">", "<***>"},
		"long, in part":      {[]string{long}, long[:40], "***" + long[32:40]},
		"lines":              {[]string{"first\r\n  second\n\nQ==\n"}, "first\r\n  second\n\nQ==\nfirst second Q==", "***\r\n  ***\n\n***\n*** *** Q=="},
		"only short lines":   {[]string{"ab\ncd\nef"}, "ab\ncd\nef\nef", "ab\n***\n***\nef"},
		"traced by a shell":  {[]string{"it's me"}, `'it'\''s me' 'it'"'"'s me'`, `'***' '***'`},
		"traced by bash":     {[]string{"pä\tss'"}, `$'p\303\244\tss\''`, `$'***'`},
		"compared by bash":   {[]string{"hunter-2"}, `[[ x == \h\u\n\t\e\r\-\2 ]]`, `[[ x == \*** ]]`},
		"long, and compared": {[]string{long}, strings.Join(strings.Split(long, ""), `\`), "***\\***"},
		"split into words":   {[]string{"my  pa$$ phrase"}, `+ true my 'pa$$' phrase`, `+ true ***`},
		"declared by bash":   {[]string{"Tr0ub$3x`y"}, "X=\"Tr0ub\\$3x\\`y\"", `X="***"`},
		"by printf %q":       {[]string{"a b&c(d)"}, `a\ b\&c\(d\) x`, `*** x`},
		"quotes far apart":   {[]string{"hunter2"}, "hun" + strings.Repeat("'", spanBytes) + "ter2", "hun" + strings.Repeat("'", spanBytes) + "ter2"},
		"in Python's JSON":   {[]string{"pässwörd"}, `"p\u00e4ssw\u00f6rd"`, `"***"`},
		"in Go's JSON":       {[]string{"pä<s>&s"}, `"pä\u003cs\u003e\u0026s"`, `"***"`},
		"in PHP's JSON":      {[]string{"ab/cd+ef"}, `"ab\/cd+ef"`, `"***"`},
		"in JSON":            {[]string{`a"b\cd`}, `"a\"b\\cd"`, `"***"`},
	} {
		mask := NewMask(c.secrets)
		if got := mask.Text(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		// The margins push the secret across the edge of what a stream holds back.
		margin := strings.Repeat(".", spanBytes+3)
		for size := 1; size < len(c.text)+len(margin); size++ {
			if got := inParts(mask, margin+c.text+margin, size); got != margin+c.want+margin {
				t.Errorf("%s, in parts of %d: got %q, want %q", name, size, got, c.want)
			}
		}
	}
}

func TestACompleteLineIsNeverHeldBack(t *testing.T) {
	s := Stream{Mask: NewMask([]string{"{\nfirst line\nsecond line"})}
	for _, c := range [][2]string{{"{\n", "{\n"}, {"first line\nsec", "***\n"}, {"ond line\n", "***\n"}} {
		if got := string(s.Next([]byte(c[0]))); got != c[1] {
			t.Errorf("%q gave %q, want %q", c[0], got, c[1])
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2", "a ", " b", 3)
	f.Add(`hun'ter"2`, `h\u\n\t\e\r\2 `, `\`, 1)
	f.Add("ab\ncd\n"+long, "ab\n", "\n", 40)
	f.Fuzz(func(t *testing.T, secret, before, after string, size int) {
		mask, text := NewMask([]string{secret}), before+secret+after
		got := mask.Text(text)
		if split := inParts(mask, text, max(size, 1)); split != got {
			t.Errorf("whole it is %q, and in parts %q", got, split)
		}
		if core := strings.TrimSpace(secret); len(core) >= shortestBytes && !strings.Contains(core, "*") && strings.Contains(got, core) {
			t.Errorf("the secret is in %q", got)
		}
	})
}

func BenchmarkStream(b *testing.B) {
	text := bytes.Repeat([]byte("2026-01-02 the quick brown fox jumps over the lazy dog\n"), 600)
	for _, count := range []int{0, 1, 1000, 100_000} {
		secrets := make([]string, count)
		for i := range secrets {
			secrets[i] = rand.Text() + rand.Text()[:i%26]
		}
		b.Run(fmt.Sprint(count, " secrets"), func(b *testing.B) {
			s := Stream{Mask: NewMask(secrets)}
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				s.Next(text)
			}
		})
	}
}
