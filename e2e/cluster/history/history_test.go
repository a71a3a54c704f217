package history

import (
	"strings"
	"testing"
	"time"
)

func call(kind Kind, value string, index uint64, began, ended time.Duration) Call {
	return Call{Kind: kind, Object: "r", Value: value, Index: index, Began: began, Ended: ended}
}

func TestCheck(t *testing.T) {
	first := call(Write, "a", 0, 1, 2)
	for name, c := range map[string]struct {
		calls  []Call
		breach string
	}{
		"a read during a write sees either":  {[]Call{first, call(Write, "b", 0, 3, 9), call(Read, "a", 5, 4, 5), call(Read, "b", 6, 6, 7)}, ""},
		"an unknown write takes effect late": {[]Call{first, call(UnknownWrite, "b", 0, 3, 4), call(Read, "a", 5, 5, 6), call(Read, "b", 6, 7, 8)}, ""},
		"an unknown write never does":        {[]Call{first, call(UnknownWrite, "b", 0, 3, 4), call(Read, "a", 5, 5, 6)}, ""},
		"concurrent reads differ in index":   {[]Call{call(Watch, "", 9, 1, 3), call(Watch, "", 8, 2, 4)}, ""},
		"a stale read":                       {[]Call{first, call(Write, "b", 0, 3, 4), call(Read, "a", 5, 5, 6)}, "not linearizable"},
		"a lost write":                       {[]Call{first, call(Read, "", 1, 3, 4)}, "not linearizable"},
		"a refused write takes effect":       {[]Call{first, call(Read, "b", 5, 3, 4)}, "not linearizable"},
		"an unknown write is taken back":     {[]Call{first, call(UnknownWrite, "b", 0, 3, 4), call(Read, "b", 6, 5, 6), call(Read, "a", 7, 7, 8)}, "not linearizable"},
		"an unknown write is seen too early": {[]Call{call(Read, "b", 6, 1, 2), call(UnknownWrite, "b", 0, 3, 4)}, "not linearizable"},
		"an index falls":                     {[]Call{call(Watch, "", 9, 1, 2), call(Watch, "", 8, 3, 4)}, "an index fell"},
		"an index is zero":                   {[]Call{call(Watch, "", 0, 1, 2)}, "no index"},
		"a change leaves the index as it is": {[]Call{call(Read, "", 5, 0, 1), first, call(Read, "a", 5, 3, 4)}, "two values"},
	} {
		if got := strings.Join(Check(c.calls), "\n"); !strings.Contains(got, c.breach) || c.breach == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.breach)
		}
	}
}
