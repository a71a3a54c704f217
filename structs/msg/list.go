package msg

// ListRequest asks for a page of a list.
type ListRequest struct {
	// Namespace may be AllNamespaces. Lists of things that have no namespace ignore it.
	Namespace string
	PageOptions
	QueryOptions
}

// PageOptions choose a page.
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
