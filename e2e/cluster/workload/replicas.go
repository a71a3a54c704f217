package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/api"
)

// inspectionPause separates the comparisons of replicas. Each reads the whole history, so they are rarer where that is large.
func (w *Workload) inspectionPause() time.Duration {
	if w.cluster.ShortRetention {
		return 4 * time.Second
	}
	return time.Second
}

// replicas remembers the digest of the state that a server had at each index.
type replicas struct {
	digests map[uint64]digest
	// compared counts the times that two servers were seen at one index.
	compared int
}

type digest struct{ server, sum string }

// add records one server's check. It returns the breaches that the check found, and one more if its digest differs from another at the same index.
func (r *replicas) add(server string, check *api.CheckResult) (breaches []string) {
	for _, breach := range check.Breaches {
		breaches = append(breaches, fmt.Sprintf("on %s at index %d: %s", server, check.Index, breach))
	}
	if earlier, found := r.digests[check.Index]; found && earlier.sum != check.Digest {
		breaches = append(breaches, fmt.Sprintf("at index %d, %s has the state %s and %s had %s", check.Index, server, check.Digest, earlier.server, earlier.sum))
	} else if found && earlier.server != server {
		r.compared++
	}
	r.digests[check.Index] = digest{server, check.Digest}
	return breaches
}

// sampleReplicas compares the servers that answer in time.
func (w *Workload) sampleReplicas() {
	ctx, cancel := context.WithTimeout(w.ctx, 2*w.inspectionPause())
	defer cancel()
	_, _ = w.checkReplicas(ctx) // Errors are expected: a server may be down, or not have the tokens yet.
}

// checkReplicas has all servers check their own state at once, and returns their indexes.
func (w *Workload) checkReplicas(ctx context.Context) ([]uint64, error) {
	servers := w.cluster.Servers
	indexes, errs := make([]uint64, len(servers)), make([]error, len(servers))
	var asking sync.WaitGroup
	for i, m := range servers {
		asking.Go(func() {
			var check *api.CheckResult
			check, _, errs[i] = m.API.Check(ctx, api.Query{Stale: true})
			if errs[i] != nil {
				return
			}
			indexes[i] = check.Index
			w.mu.Lock()
			defer w.mu.Unlock()
			w.report(w.replicas.add(m.Name, check))
		})
	}
	asking.Wait()
	return indexes, errors.Join(errs...)
}

// awaitEqualReplicas compares all servers at one index.
func (w *Workload) awaitEqualReplicas() {
	w.t.Helper()
	w.cluster.Await("all servers are at one index", func(ctx context.Context) error {
		indexes, err := w.checkReplicas(ctx)
		if err == nil && slices.Min(indexes) != slices.Max(indexes) {
			return fmt.Errorf("they are at %d", indexes)
		}
		return err
	})
}
