// Package pulls has what every way of pulling an image shares: the pull policy, the logins in imagePullSecrets,
// and one pull for many tasks. Start with Group.Do.
package pulls

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/reference"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
)

// The values of imagePullPolicy.
const (
	Always       = "Always"
	IfNotPresent = "IfNotPresent"
	Never        = "Never"
)

// DefaultPolicy is that of Kubernetes, which always pulls the tag latest. But an image that was built, tagged or loaded
// on this machine is not pulled, since a registry may have an unrelated one of the same name.
func DefaultPolicy(name reference.Named, isLocal bool) string {
	if tagged, ok := name.(reference.Tagged); ok && tagged.Tag() == "latest" && !isLocal {
		return Always
	}
	return IfNotPresent
}

// progressInterval is the time between messages about a pull, since each is a write to the cluster.
const progressInterval = 2 * time.Second

// Progress is what the tasks that wait for a pull are told.
type Progress struct {
	// Done and Total count the bytes of the layers.
	Done, Total atomic.Int64
	delay       atomic.Pointer[string]
	delayed     chans.Broadcast
}

// Delay says why the pull stands still, until the returned function is called.
func (p *Progress) Delay(why string) (over func()) {
	if p.delay.CompareAndSwap(nil, &why) {
		p.delayed.Notify()
	}
	return func() { p.delay.CompareAndSwap(&why, nil) }
}

func (p *Progress) describe(name reference.Named) string {
	message := "pulling the image " + reference.FamiliarString(name)
	if total := p.Total.Load(); total > 0 {
		message += fmt.Sprintf(": %.1f of %.1f MB", float64(p.Done.Load())/1e6, float64(total)/1e6)
	}
	if why := p.delay.Load(); why != nil {
		message += ": " + *why
	}
	return message
}

// Group holds the pulls under way. The zero value is ready.
type Group struct {
	mu    sync.Mutex
	byKey map[string]*pull
}

// pull is one download of an image, for which several tasks may wait. err is set before finished is closed.
type pull struct {
	Progress
	waiters  int // guarded by Group.mu
	cancel   context.CancelFunc
	finished chan struct{}
	err      error
}

// Do calls run to pull an image, or waits for the call that is under way. The pull ends early once nobody waits for it.
// Only tasks with the same logins share a pull, so that none benefits from another's Secret.
func (g *Group) Do(ctx context.Context, name reference.Named, logins []Login, report func(string), run func(context.Context, *Progress) error) error {
	key := name.String()
	for _, login := range logins {
		key += " " + Fingerprint(login, "")
	}
	p := g.join(key, run)
	defer g.leave(key, p)

	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for reported := ""; ; {
		delayed := p.delayed.Next()
		if message := p.describe(name); message != reported {
			reported = message
			report(message)
		}
		select {
		case <-p.finished:
			return p.err
		case <-ctx.Done():
			return ctx.Err()
		case <-delayed:
		case <-ticker.C:
		}
	}
}

// join adds a waiter to the pull with this key, and calls run in the background if there is no such pull yet.
func (g *Group) join(key string, run func(context.Context, *Progress) error) *pull {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.byKey[key]
	if p == nil || chans.IsClosed(p.finished) {
		ctx, cancel := context.WithCancel(context.Background())
		p = &pull{cancel: cancel, finished: make(chan struct{})}
		if g.byKey == nil {
			g.byKey = map[string]*pull{}
		}
		g.byKey[key] = p
		go func() {
			p.err = panics.Catch(func() error { return run(ctx, &p.Progress) })
			close(p.finished)
		}()
	}
	p.waiters++
	return p
}

// leave removes a waiter, and cancels the pull if that was the last.
func (g *Group) leave(key string, p *pull) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p.waiters--
	if p.waiters > 0 {
		return
	}
	p.cancel()
	if g.byKey[key] == p {
		delete(g.byKey, key)
	}
}
