package api

import (
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Query makes a read a blocking one. The zero value reads the current state at once.
type Query struct {
	// Index is Meta.Index of an earlier answer. The read returns once the state has moved past it, once Wait
	// has passed, or sooner for no reason.
	Index uint64
	// Wait is five minutes by default, and at most ten.
	Wait time.Duration
	// Stale lets any server answer, though it may lag behind the leader.
	Stale bool
}

func (q Query) values() url.Values {
	v := url.Values{}
	if q.Index > 0 {
		v.Set("index", strconv.FormatUint(q.Index, 10))
	}
	if q.Wait > 0 {
		v.Set("wait", q.Wait.String())
	}
	setFlag(v, "stale", q.Stale)
	return v
}

// Page selects a part of a list. The zero value is the first page, of the default size.
type Page struct {
	Limit int
	// After is Meta.Next of the page before.
	After string
}

// ListOptions are the options of any list.
type ListOptions struct {
	Query
	Page
}

func (o ListOptions) values() url.Values {
	v := o.Query.values()
	if o.Limit > 0 {
		v.Set("limit", strconv.Itoa(o.Limit))
	}
	setIfAny(v, "after", o.After)
	return v
}

// WriteOptions are the options of any write.
type WriteOptions struct {
	// IdempotencyKey is generated for each call unless it is set. Set it to repeat a call that ended in ErrOutcomeUnknown.
	IdempotencyKey string
}

// Meta describes the state that a read saw. It comes with a not_found refusal too, so one can wait for an object to appear.
type Meta struct {
	Index       uint64
	KnownLeader bool
	// LastContact is how long before the answer its server last heard from the leader.
	LastContact time.Duration
	// Next is the cursor of the next page, or empty on the last.
	Next string
	// Tag identifies an answer of Servers, which has no Index.
	Tag string
}

func readMeta(header http.Header) Meta {
	// An absent header reads as zero.
	index, _ := strconv.ParseUint(header.Get("X-Weir-Index"), 10, 64)
	contact, _ := strconv.ParseInt(header.Get("X-Weir-LastContact"), 10, 64)
	return Meta{
		Index:       index,
		KnownLeader: header.Get("X-Weir-KnownLeader") == "true",
		LastContact: time.Duration(contact) * time.Millisecond,
		Next:        header.Get("X-Weir-Next"),
		Tag:         header.Get("ETag"),
	}
}

// All yields the items of every page that list returns. It ends after an error.
func All[T any](list func(Page) ([]T, Meta, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := (Page{}); ; {
			items, meta, err := list(page)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			page.After = meta.Next
			if page.After == "" {
				return
			}
		}
	}
}

func setIfAny(v url.Values, key, value string) {
	if value != "" {
		v.Set(key, value)
	}
}

func setFlag(v url.Values, key string, on bool) {
	if on {
		v.Set(key, "true")
	}
}

func setTime(v url.Values, key string, t time.Time) {
	if !t.IsZero() {
		v.Set(key, t.UTC().Format(time.RFC3339Nano))
	}
}

// setList sets a parameter to some values joined by commas, if there are any.
func setList[T any](v url.Values, key string, values []T) {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	setIfAny(v, key, strings.Join(texts, ","))
}
