package eval

import (
	"encoding/json"

	"github.com/weirflow/weir/spec/program"
)

// Memo keeps what is costly to derive from one workflow's rows. Losing it changes no outcome.
type Memo struct {
	Program    *program.Program
	lists      cache[string, []json.RawMessage]
	aggregates cache[aggregateKey, string]
	selections cache[selectionKey, *program.Selection]
	// The key of repositories is their text. That of progress and digests is the template's.
	repositories cache[string, repository]
	progress     cache[string, bool]
	digests      cache[string, *templateDigest]
}

// cache remembers results and errors, and empties itself when they take too much memory.
type cache[K comparable, V any] struct {
	entries map[K]cached[V]
	bytes   int
}

type cached[V any] struct {
	value V
	err   error
}

func (c *cache[K, V]) get(key K, compute func() (value V, bytes int, err error)) (V, error) {
	const maxBytes, entryBytes = 64 << 20, 4 << 10
	if entry, ok := c.entries[key]; ok {
		return entry.value, entry.err
	}
	value, bytes, err := compute()
	if c.entries == nil || c.bytes > maxBytes {
		c.entries, c.bytes = map[K]cached[V]{}, 0
	}
	c.entries[key] = cached[V]{value, err}
	c.bytes += entryBytes + bytes
	return value, err
}
