// Package lists has Map, which the standard library's slices package lacks.
package lists

// Map converts each item of a list. Its result is never nil, so in JSON an empty list is not null.
func Map[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
