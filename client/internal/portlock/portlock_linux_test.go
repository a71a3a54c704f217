package portlock

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/weirflow/weir/structs"
)

func TestSupervisorsTakeTurns(t *testing.T) {
	first, second := "a"+rand.Text(), "b"+rand.Text()
	ports := func(scope string, names ...string) []structs.Ports {
		return []structs.Ports{{Scope: scope, Daemon: true, Keeps: names}}
	}
	take := func(locks *Locks, wanted []structs.Ports, waiting func(string)) func() {
		t.Helper()
		release, err := locks.Take(t.Context(), wanted, waiting)
		if err != nil {
			t.Fatal(err)
		}
		return release
	}
	never := func(port string) { t.Errorf("waited for %s", port) }
	var here, there Locks
	daemon := take(&here, ports("w/", second), never)
	user := take(&here, ports("w/2/", second), never)

	// A task that the holder serves would wait for ever.
	take(&there, ports("w/2/", second), func(string) {})()

	// The turn lasts while any task has it. A waiter that is stopped gives back what it has taken so far.
	daemon()
	ctx, stop := context.WithCancel(t.Context())
	if _, err := there.Take(ctx, ports("v/", second, first), func(string) { stop() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("a stranger got %v", err)
	}
	take(&here, ports("w/", first), never)()

	waited := ""
	take(&there, ports("v/", second), func(port string) {
		waited = port
		user()
	})()
	if waited != second || len(here.held)+len(there.held) > 0 {
		t.Errorf("waited for %q, and left %v and %v", waited, here.held, there.held)
	}
}
