package cache

import "context"

// PruneIf is Prune for the images that mayGo accepts.
func (c *Cache) PruneIf(ctx context.Context, mayGo func(*Stored) bool) ([]*Stored, error) {
	removed, _, err := c.evict(ctx, 0, func(image *Stored, _ bool) bool { return mayGo(image) })
	return removed, err
}
