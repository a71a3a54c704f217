package lang

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/weirflow/weir/structs/limits"
)

// Nearest picks the candidate that name is most likely a misspelling of: one that differs
// only in case, or by a few edits. The order of the candidates does not matter.
func Nearest(name string, candidates []string) (string, bool) {
	lower := strings.ToLower(name)
	allowed := min(max((len(lower)+1)/3, 1), 3)
	best, least, found := "", allowed, false
	for _, candidate := range candidates {
		if candidate == name {
			return name, true
		}
		d := distance(lower, strings.ToLower(candidate), allowed)
		if d < least || d == least && (!found || candidate < best) {
			best, least, found = candidate, d, true
		}
	}
	return best, found
}

// distance counts the edits from a to b. Above allowed, the count is not exact.
func distance(a, b string, allowed int) int {
	const longest = 512 // the work is quadratic, and nobody types a longer name
	switch {
	case a == b:
		return 0
	case len(a) > len(b)+allowed, len(b) > len(a)+allowed, len(a) > longest:
		return allowed + 1
	case swapped(a, b):
		return 1
	}
	if d := levenshtein.Distance(a, b, nil); d < max(len(a), len(b)) {
		return d
	}
	return allowed + 1 // nothing in common
}

// swapped reports whether a is b with two neighbouring letters exchanged, which is one typing mistake but two edits.
func swapped(a, b string) bool {
	for i := 0; i+1 < len(a) && len(a) == len(b); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// Suggest returns the end of a message that offers the nearest candidate, or nothing.
func Suggest(name string, candidates []string) string {
	if near, ok := Nearest(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

// excerpt shortens text to one line that fits in a message.
func excerpt(text string) string {
	const longest = 200
	return strings.Join(strings.Fields(limits.Shorten(text, longest)), " ")
}
