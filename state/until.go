package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Until calls read with the same state, and abandons that call once stop is closed. It reports whether read ran to its end.
// It is for readers of the whole state, which then need no checks of their own.
func (v *View) Until(stop <-chan struct{}, read func(*View)) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
	}()
	view := *v
	view.source = stoppable{v.source, stop}
	read(&view)
	return true
}

// abandoned is what a stoppable panics with.
type abandoned struct{}

type stoppable struct {
	Source
	stop <-chan struct{}
}

func (s stoppable) Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row] {
	return func(yield func(string, structs.Row) bool) {
		for key, row := range s.Source.Scan(table, prefix, start) {
			select {
			case <-s.stop:
				panic(abandoned{})
			default:
			}
			if !yield(key, row) {
				return
			}
		}
	}
}
