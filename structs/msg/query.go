package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// QueryOptions are common to every read.
type QueryOptions struct {
	// Index, unless zero, makes the query wait until the index of its answer is higher, but for at most Wait.
	Index structs.Index
	Wait  time.Duration
	// Stale lets any server answer from what it has.
	Stale bool
}

// Query is a request that changes nothing, and so may be sent again. A request becomes one by embedding QueryOptions.
type Query interface{ Options() QueryOptions }

func (o QueryOptions) Options() QueryOptions { return o }

// QueryMeta describes the state that a query saw. It comes with every answer, "not found" included.
type QueryMeta struct {
	Index       structs.Index
	KnownLeader bool
	LastContact time.Duration
}

// Meta returns the QueryMeta of any reply that embeds one.
func (m QueryMeta) Meta() QueryMeta { return m }

type NameRequest struct {
	Namespace string
	Name      string
	QueryOptions
}

func (r *NameRequest) InNamespace() string { return r.Namespace }

type ListRequest struct {
	// Namespace may be AllNamespaces. Lists of things that have no namespace ignore it.
	Namespace string
	PageOptions
	QueryOptions
}

func (r *ListRequest) InNamespace() string { return r.Namespace }

type PageOptions struct {
	// After is empty or an earlier page's Next. A Limit of zero is the default.
	After string
	Limit int
}

// Page is part of a list. Next is empty on the last.
type Page[Item any] struct {
	Items []Item
	Next  string
	QueryMeta
}

// Namespaced is a request about one namespace, in which its sender needs rights.
type Namespaced interface{ InNamespace() string }

type Empty struct{}
