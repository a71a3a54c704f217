package logs

import (
	"slices"
	"testing"
)

func TestAnUnfinishedLineIsShownUntilItIsWhole(t *testing.T) {
	main, dir := newLog(t)
	side := main.w.Source("[side] ")
	expect := func(want ...string) {
		t.Helper()
		if got := texts(main.w.Unfinished()); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	main.Add(false, []byte("wait"))
	side.Add(true, []byte("caf\xc3"))
	expect()
	main.ShowUnfinished(false, []byte("ing"))
	side.ShowUnfinished(true, nil)
	expect("waiting", "[side] caf")
	main.Add(false, []byte("ing\nnext"))
	expect("[side] caf")
	side.Add(true, []byte("\xa9"))
	side.End()
	expect()
	must(t, main.Close())
	if lines, _ := readAll(t, dir, 0); !slices.Equal(texts(lines), []string{"waiting", "[side] café", "next"}) {
		t.Errorf("the log has %q", texts(lines))
	}
}
