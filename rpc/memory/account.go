package memory

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Account is one request's part of a budget. It is safe for concurrent use. A nil account is unlimited.
type Account struct {
	budget *Budget
	token  string
	// cut makes the request's pending write fail.
	cut       func()
	namespace atomic.Pointer[string]
	// counted is set once the request has needed more than FreeBytes. Until then it never takes the budget's lock.
	counted atomic.Bool

	// The budget's lock guards the rest. owners stay the same while anything is held.
	held   int
	owners []owner
	wasCut bool
}

type accountKey struct{}

// Open returns an account for a request with a token, and a context that carries it. The caller must Release it in the end.
// cut must make a pending write of the reply fail, and must not block. A nil budget gives a nil account.
func (b *Budget) Open(ctx context.Context, token string, cut func()) (context.Context, *Account) {
	if b == nil {
		return ctx, nil
	}
	a := &Account{budget: b, token: token, cut: cut}
	return context.WithValue(ctx, accountKey{}, a), a
}

// Of returns the account of a request, or nil.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}

// About notes the namespace of a request, if it has one, whose share the account then counts against.
func (a *Account) About(request any) {
	if r, ok := request.(msg.Namespaced); ok && a != nil {
		a.namespace.Store(new(r.InNamespace()))
	}
}

// claimed returns the owners that the account has now.
func (a *Account) claimed() (owners []owner) {
	if namespace := a.namespace.Load(); namespace != nil {
		owners = append(owners, owner{namespace: *namespace})
	}
	if a.token != "" || owners == nil {
		owners = append(owners, owner{token: a.token})
	}
	return owners
}

// Need makes the account hold at least bytes, until Release. Amounts do not add up, so each stage of a request names its whole need.
// If there is no room within limits.MemoryWait, it refuses with the code "overloaded".
func (a *Account) Need(ctx context.Context, bytes int) error {
	if a == nil || bytes <= FreeBytes {
		return nil
	}
	a.counted.Store(true)
	b := a.budget
	b.mu.Lock()
	if granted := b.grant(a, bytes); granted {
		b.mu.Unlock()
		return nil
	}
	w := &waiter{account: a, bytes: bytes, granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	b.cutStalled()
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	case <-time.After(limits.MemoryWait):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiters = slices.DeleteFunc(b.waiters, func(other *waiter) bool { return other == w })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.refused++
	return msg.Errorf(msg.CodeOverloaded, "%v; try again shortly", &limits.ExceededError{Limit: b.limit, What: "the memory for the requests that are being served"})
}

// CheckPossible refuses a task that needs more memory than the whole agent has. what names the task.
func (a *Account) CheckPossible(what string, bytes int) error {
	if a == nil || bytes <= a.budget.agentBytes {
		return nil
	}
	return msg.Errorf(msg.CodeTooLarge, "%s would take about %d MiB of memory, and the agent may use only %d MiB", what, bytes>>20, a.budget.agentBytes>>20)
}

// Release gives back all that the account holds. It may be used again afterwards.
func (a *Account) Release() {
	if a == nil || !a.counted.Load() {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.held == 0 {
		return
	}
	if b.overdrawn == a {
		b.overdrawn = nil
	} else {
		b.count(a, -a.held)
	}
	a.held = 0
	delete(b.stalled, a)
	b.serveWaiters()
}

// AwaitReader marks the start of a wait for the reader to take a part of the reply. Call done at its end.
// If the wait outlasts limits.SlowReaderTimeout while another request waits for its memory, this one is cut off.
func (a *Account) AwaitReader() (done func()) {
	if a == nil || !a.counted.Load() {
		return func() {}
	}
	b, over := a.budget, false
	timer := time.AfterFunc(limits.SlowReaderTimeout, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !over && a.held > 0 {
			b.stalled[a] = true
			b.cutStalled()
		}
	})
	return func() {
		timer.Stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		over, a.wasCut = true, false
		delete(b.stalled, a)
	}
}
