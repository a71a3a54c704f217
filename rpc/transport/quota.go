package transport

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// These shares of the process's open files may be connections. The rest is kept for Raft, the data folder and tasks.
const (
	HTTPFilesPercent = 60
	NodeFilesPercent = 20
)

// Quota counts what an agent has taken on, and refuses to go beyond a limit.
type Quota struct {
	limit limits.Limit
	// what is the thing counted, and advice ends a refusal.
	what, advice string

	mu    sync.Mutex
	taken int
}

// NewQuota returns a quota of which nothing is taken. what names the thing counted.
func NewQuota(limit limits.Limit, what string) *Quota {
	return &Quota{limit: limit, what: what, advice: "try again shortly"}
}

// ConnectionQuota lowers the limit, if need be, to a share of the files that the process may open.
func ConnectionQuota(limit limits.Limit, percent uint64) *Quota {
	q := NewQuota(limit, "the number of connections")
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		q.fit(uint64(files.Cur), percent) //nolint:unconvert // signed on some systems
	}
	return q
}

func (q *Quota) fit(files, percent uint64) {
	// No limit on files is the largest number, which would overflow.
	if share := min(files, 1<<32) * percent / 100; share < uint64(q.limit.Max) {
		q.limit.Max, q.advice = int(share), fmt.Sprintf("the agent may open only %d files, which `ulimit -n` raises", files)
	}
}

// Take takes n, or nothing. Its refusal has the code "overloaded".
func (q *Quota) Take(n int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.limit.Check(q.what, q.taken+n); err != nil {
		return msg.Errorf(msg.CodeOverloaded, "%v; %s", err, q.advice)
	}
	q.taken += n
	return nil
}

// GiveBack undoes a Take.
func (q *Quota) GiveBack(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken -= n
}
