package rawexec

import (
	"context"
	"slices"
	"sync"
)

// turns gives each path to one task at a time, in order of arrival. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	paths map[string]*turn
}

type turn struct {
	held  chan struct{}
	users int // the holder and those waiting
}

// take waits for all the paths, and returns the function that gives them back.
func (t *turns) take(ctx context.Context, paths []string) (giveBack func(), err error) {
	var held []func()
	giveBack = func() {
		for _, give := range held {
			give()
		}
	}
	// Everyone takes paths in the same order, so no two tasks can wait for each other.
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		turn := t.join(path)
		select {
		case turn.held <- struct{}{}:
			held = append(held, func() {
				<-turn.held
				t.leave(path)
			})
		case <-ctx.Done():
			t.leave(path)
			giveBack()
			return nil, ctx.Err()
		}
	}
	return giveBack, nil
}

func (t *turns) join(path string) *turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paths == nil {
		t.paths = map[string]*turn{}
	}
	if t.paths[path] == nil {
		t.paths[path] = &turn{held: make(chan struct{}, 1)}
	}
	t.paths[path].users++
	return t.paths[path]
}

func (t *turns) leave(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paths[path].users--; t.paths[path].users == 0 {
		delete(t.paths, path)
	}
}
