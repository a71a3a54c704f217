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
	nodeFilesPercent = 20
)

// Quota counts something that an agent holds, such as connections, and refuses to go beyond a limit.
type Quota struct {
	limit limits.Limit
	// what names the thing counted, and advice is appended to a refusal.
	what, advice string

	mu    sync.Mutex
	taken int
}

// NewQuota returns an unused quota. what names the thing counted.
func NewQuota(limit limits.Limit, what string) *Quota {
	return &Quota{limit: limit, what: what, advice: "try again shortly"}
}

// ConnectionQuota returns a quota of connections. It lowers the limit, if need be, to a share of the files that the process may open.
func ConnectionQuota(limit limits.Limit, percent uint64) *Quota {
	q := NewQuota(limit, "the number of connections")
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err == nil {
		q.limitToFiles(uint64(files.Cur), percent) //nolint:unconvert // signed on some systems
	}
	return q
}

func (q *Quota) limitToFiles(files, percent uint64) {
	// An unlimited number of files is reported as the largest integer, which would overflow here.
	if share := min(files, 1<<32) * percent / 100; share < uint64(q.limit.Max) {
		q.limit.Max, q.advice = int(share), fmt.Sprintf("the agent may open only %d files, which `ulimit -n` raises", files)
	}
}

// Take takes all of n, or refuses with the code "overloaded" and takes nothing.
func (q *Quota) Take(n int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.limit.Check(q.what, q.taken+n); err != nil {
		return msg.Errorf(msg.CodeOverloaded, "%v; %s", err, q.advice)
	}
	q.taken += n
	return nil
}

func (q *Quota) GiveBack(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken -= n
}
