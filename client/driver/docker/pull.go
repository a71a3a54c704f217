package docker

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
)

// progressInterval is the time between messages about a pull, since each is a write to the cluster.
const progressInterval = 2 * time.Second

// pulls holds the pulls under way. The key has the logins as well as the image, so that no task benefits from another's secret.
type pulls struct {
	mu    sync.Mutex
	byKey map[string]*pull
}

// pull is one download of an image, for which several tasks may wait. err is set before finished is closed.
type pull struct {
	waiters int // guarded by pulls.mu
	cancel  context.CancelFunc
	// done and total count the bytes of the layers that have begun to arrive.
	done, total atomic.Int64
	finished    chan struct{}
	err         error
}

// pull gets an image, or waits for the task that is already getting it. It tries the logins in turn, or none if there are none.
func (d *dockerDriver) pull(ctx context.Context, name reference.Named, logins []registry.AuthConfig, reportWait func(string)) error {
	var headers []string
	for _, login := range logins {
		header, err := authconfig.Encode(login)
		if err != nil {
			return err
		}
		headers = append(headers, header)
	}
	if len(headers) == 0 {
		headers = []string{""} // The one try is anonymous.
	}
	key := name.String() + " " + strings.Join(headers, " ")
	p := d.pulls.join(key, func(ctx context.Context, p *pull) (err error) {
		for _, header := range headers {
			err = p.fetch(ctx, d.api, name.String(), header)
			if err == nil {
				break
			}
		}
		return err
	})
	defer d.pulls.leave(key, p)

	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for reported := ""; ; {
		if message := p.describe(reference.FamiliarString(name)); message != reported {
			reported = message
			reportWait(message)
		}
		select {
		case <-p.finished:
			return p.err
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

// join adds a waiter to the pull with this key, and calls run in the background if there is no such pull yet.
func (ps *pulls) join(key string, run func(context.Context, *pull) error) *pull {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byKey[key]
	if p == nil || chans.IsClosed(p.finished) {
		ctx, cancel := context.WithCancel(context.Background())
		p = &pull{cancel: cancel, finished: make(chan struct{})}
		if ps.byKey == nil {
			ps.byKey = map[string]*pull{}
		}
		ps.byKey[key] = p
		go func() {
			p.err = panics.Catch(func() error { return run(ctx, p) })
			close(p.finished)
		}()
	}
	p.waiters++
	return p
}

// leave removes a waiter, and cancels the pull if that was the last.
func (ps *pulls) leave(key string, p *pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.waiters--
	if p.waiters > 0 {
		return
	}
	p.cancel()
	if ps.byKey[key] == p {
		delete(ps.byKey, key)
	}
}

// fetch asks the engine to pull the image with one login, and follows its progress.
func (p *pull) fetch(ctx context.Context, api *client.Client, name, login string) error {
	answer, err := api.ImagePull(ctx, name, client.ImagePullOptions{RegistryAuth: login})
	if err != nil {
		return err
	}
	defer answer.Close()
	p.done.Store(0)
	p.total.Store(0)
	layers := map[string]jsonstream.Progress{}
	for message, err := range answer.JSONMessages(ctx) {
		if err != nil {
			return fmt.Errorf("the engine broke off: %w", err)
		}
		if message.Error != nil {
			return message.Error
		}
		before := layers[message.ID]
		after := before
		if message.Status == "Downloading" && message.Progress != nil {
			after = *message.Progress
		} else if message.Status == "Download complete" {
			after.Current = after.Total
		}
		layers[message.ID] = after
		p.done.Add(after.Current - before.Current)
		p.total.Add(after.Total - before.Total)
	}
	return nil
}

func (p *pull) describe(name string) string {
	message := "pulling the image " + name
	if total := p.total.Load(); total > 0 {
		message += fmt.Sprintf(": %.1f of %.1f MB", float64(p.done.Load())/1e6, float64(total)/1e6)
	}
	return message
}
